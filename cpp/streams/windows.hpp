// Sliding windows over a stream. None allocates after it is made.
#pragma once

#include <algorithm>
#include <utility>

#include "infra/buffer.hpp"
#include "infra/simd.hpp"
#include "streams/archive.hpp"

namespace itl::streams {

using simd::kLanes;
using simd::Vec;

// The range of widths that the library works with.
inline constexpr double kSmallestWidth = 1e-300;
inline constexpr double kLargestWidth = 1e300;

// The last `size` values in no order, padded to whole vectors. Unused slots hold `empty`.
class Ring {
 public:
  Ring(Index size, double empty) : size_(size), values_(round_up(size, kMaxLanes), empty) {}

  Index size() const { return size_; }
  Index count() const { return count_; }
  const double* data() const { return values_.data(); }
  double oldest() const { return values_[next_]; }

  // A vector load would stall on a narrower store before it, so the whole vector is rewritten.
  ITL_INLINE void replace_oldest(double value) {
    const Index lane = next_ & (kLanes - 1);
    double* slots = values_.data() + (next_ - lane);
    const simd::Mask here = simd::first_lanes(lane + 1) & ~simd::first_lanes(lane);
    simd::store(slots, here ? simd::broadcast(value) : simd::load(slots));
  }

  ITL_INLINE void push(double value) {
    replace_oldest(value);
    next_ = next_ + 1 == size_ ? 0 : next_ + 1;
    count_ = std::min(count_ + 1, size_);
  }

  void exchange(Archive& archive) {
    archive.field("values", values_.data(), size_);
    archive.field("next", next_, size_ - 1);
    archive.field("count", count_, size_);
  }

 private:
  Index size_;
  Buffer<double> values_;
  Index next_ = 0;
  Index count_ = 0;
};

// The last `size` values in ascending order, followed by infinities.
class SortedWindow {
 public:
  explicit SortedWindow(Index size)
      : arrivals_(size, kInfinity), sorted_(round_up(size, kMaxLanes) + kMaxLanes, kInfinity) {}

  Index size() const { return arrivals_.size(); }
  Index count() const { return arrivals_.count(); }
  const double* data() const { return sorted_.data(); }
  double operator[](Index rank) const { return sorted_[rank]; }

  // One pass with no branch: close the oldest value's gap, then open one for the new value.
  ITL_INLINE void push(double value) {
    constexpr auto kEachLane = std::make_index_sequence<kLanes>{};
    const Vec leaving = simd::broadcast(arrivals_.oldest()), coming = simd::broadcast(value);
    double* sorted = sorted_.data();
    Vec here = simd::load(sorted), closed_before = simd::broadcast(-kInfinity);
    for (Index i = 0, end = size(); i < end; i += kLanes) {
      const Vec after = simd::load(sorted + i + kLanes);
      const Vec closed = here < leaving ? here : splice<1>(here, after, kEachLane);
      const Vec below = splice<kLanes - 1>(closed_before, closed, kEachLane);
      simd::store(sorted + i, simd::min(closed, simd::max(below, coming)));
      closed_before = closed;
      here = after;
    }
    arrivals_.push(value);
  }

  void exchange(Archive& archive) {
    arrivals_.exchange(archive);
    if (!archive.loading()) return;
    std::copy_n(arrivals_.data(), size(), sorted_.begin());
    std::sort(sorted_.begin(), sorted_.end());
  }

 private:
  // The lanes of `low` followed by `high`, from lane kFirst on.
  template <std::size_t kFirst, std::size_t... kLane>
  static ITL_INLINE Vec splice(Vec low, Vec high, std::index_sequence<kLane...>) {
    return Vec{(kFirst + kLane < kLanes ? low : high)[(kFirst + kLane) % kLanes]...};
  }

  Ring arrivals_;
  Buffer<double> sorted_;
};

// The mean of the last `size` values. Nothing is ever subtracted, so a value that has left leaves
// no rounding behind: each full lap is turned into suffix sums, which the next lap overwrites.
class SlidingMean {
 public:
  explicit SlidingMean(Index size) : size_(size), slots_(size + 1, 0.0) {}

  // Returns the mean with `value` in it.
  ITL_INLINE double push(double value) {
    slots_[next_++] = value;
    lap_sum_ += value;
    count_ = std::min(count_ + 1, size_);
    const double mean = (lap_sum_ + slots_[next_]) / static_cast<double>(count_);
    if (next_ == size_) {
      for (double sum = 0; next_ > 0; slots_[next_] = sum) sum += slots_[--next_];
      lap_sum_ = 0;
    }
    return mean;
  }

  void exchange(Archive& archive) {
    archive.field("slots", slots_.data(), size_);
    archive.field("lap_sum", lap_sum_);
    archive.field("next", next_, size_ - 1);
    archive.field("count", count_, size_);
  }

 private:
  Index size_;
  Buffer<double> slots_;
  double lap_sum_ = 0;
  Index next_ = 0;
  Index count_ = 0;
};

}  // namespace itl::streams
