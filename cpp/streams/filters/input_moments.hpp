// The running mean and variance of each column of a filter's input: its offset and its unit.
#pragma once

#include <cmath>

#include "streams/filters/step.hpp"
#include "streams/filters/tuning.hpp"
#include "streams/streams.hpp"

namespace itl::streams {

// Both are exponential moving averages. The taps of a delay line share those of their channel, so a
// signal costs O(channels) a sample. Of a complex sample it reads the first equation.
class InputMoments {
 public:
  struct News {
    bool changed = false;          // A column was boosted, or an offset came or went.
    bool began_on_offset = false;  // The first review found the rest of the input faint beside one.
  };

  explicit InputMoments(Layout layout)
      : layout_(layout),
        size_(layout.size()),
        memory_(std::max(tuning::kMomentsMemory, layout.taps)),
        means_(round_up(size_, kMaxLanes), 0.0),
        spreads_(means_),
        boosts_(means_),
        offset_(means_) {}

  void restart() {
    for (auto* values : {&means_, &spreads_, &boosts_}) std::fill_n(values->begin(), size_, 0.0);
    seen_ = reviewed_ = has_offset_ = 0;
    delay_line_ = 1;
    due_ = tuning::kMomentsPeriod;
  }

  // What a weight's variance has been multiplied by, since its column is fainter than the others.
  Vec boosts_at(Index i) const {
    return simd::max(simd::load(boosts_.data() + i), simd::broadcast(1));
  }
  // The direction of the mean regressor, padded; null unless it is large enough to matter.
  const double* offset() const { return has_offset_ ? offset_.data() : nullptr; }

  // Returns whether it is time to `review`. That is never between the parts of a complex sample,
  // since the second would bring the old weights' error into a fresh start.
  ITL_INLINE bool add(const Sample& sample) {
    if (sample.first_part) follow(sample);
    if (sample.first_part && layout_.complex) return false;
    if (--due_ > 0) return false;
    due_ = period();
    return !delay_line_ || seen_ >= layout_.taps;
  }

  // Boosts the `variances` of faint columns that are new, and looks for an offset.
  [[gnu::noinline]] News review(double* variances) {
    const bool first = !std::exchange(reviewed_, 1);
    const bool boosted = boost_new_columns(variances);
    double level = 0, spread = 0, largest = 0;
    for (Index j = 0; j < columns(); ++j) {
      // What fades for ever would become subnormal, and slow.
      if (means_[j] * means_[j] < kSilence) means_[j] = 0;
      if (spreads_[j] < kSilence) spreads_[j] = 0;
      level += std::max(boosts_[j], 1.0) * means_[j] * means_[j];
      spread += std::max(boosts_[j], 1.0) * spreads_[j];
      largest = std::max(largest, std::abs(means_[j]));
    }
    const double needed = has_offset_ ? tuning::kLeastOffset / 4 : tuning::kLeastOffset;
    const Index had =
        std::exchange(has_offset_, size_ > layout_.parts() && level > needed * spread);
    for (Index j = 0; j < size_ && has_offset_; ++j) {
      offset_[j] = j < columns() ? means_[j] / largest : offset_[j - columns()];
    }
    return {boosted || had != has_offset_, first && has_offset_ && level > tuning::kFaint * spread};
  }

  void exchange(Archive& archive) {
    archive.field("means", means_.data(), size_);
    archive.field("spreads", spreads_.data(), size_);
    archive.field("boosts", boosts_.data(), size_);
    archive.field("offset", offset_.data(), size_);
    archive.field("seen", seen_, memory_);
    archive.field("due", due_, std::max(tuning::kMomentsPeriod, layout_.taps));
    archive.field("reviewed", reviewed_, 1);
    archive.field("delay_line", delay_line_, 1);
    archive.field("has_offset", has_offset_, 1);
  }

 private:
  static constexpr double kLargestBoost = 1e60;

  ITL_INLINE void follow(const Sample& sample) {
    const bool early = seen_ < tuning::kMomentsPeriod;
    if (early && seen_ > 0 && !sample.is_shifted(layout_.frame(), size_)) delay_line_ = 0;
    seen_ = std::min(seen_ + 1, memory_);
    const double rate = 1 / static_cast<double>(seen_);
    for (Index j = 0, count = early ? size_ : columns(); j < count; ++j) {
      const double change = sample.regressor[j] - means_[j];
      means_[j] += rate * change;
      spreads_[j] += rate * ((1 - rate) * change * change - spreads_[j]);
    }
  }

  Index columns() const { return delay_line_ ? layout_.frame() : size_; }
  Index period() const {
    return std::max(tuning::kMomentsPeriod, delay_line_ ? layout_.taps / 4 : 0);
  }
  // Both parts of a complex column have one unit.
  double spread_of(Index j) const {
    return layout_.complex ? spreads_[j] + spreads_[j ^ 1] : spreads_[j];
  }
  double mean_size_of(Index j) const {
    return std::hypot(means_[j], layout_.complex ? means_[j ^ 1] : 0);
  }

  // Each column gets its boost once. A constant one is an intercept, and must be free to cancel the
  // offsets of the others.
  bool boost_new_columns(double* variances) {
    double loudest = 0, offsets = 0;
    for (Index j = 0; j < columns(); ++j) loudest = std::max(loudest, spread_of(j));
    bool boosted = false;
    const auto settle = [&](Index column, double ratio) {
      const double boost = ratio > tuning::kFaint ? std::min(ratio, kLargestBoost) : 1;
      boosted |= boost > 1;
      for (Index j = column; j < size_; j += columns()) variances[j] *= boosts_[j] = boost;
    };
    for (Index j = 0; j < columns(); ++j) {
      if (spread_of(j) == 0) continue;
      if (boosts_[j] == 0) settle(j, loudest / spread_of(j));
      offsets += boosts_[j] * means_[j] * means_[j];
    }
    for (Index j = 0; j < columns() && loudest > 0; ++j) {
      if (boosts_[j] != 0) continue;
      const double mean = mean_size_of(j);
      if (mean != 0) settle(j, std::max(loudest, offsets) / mean / mean);
    }
    return boosted;
  }

  Layout layout_;
  Index size_;
  Index memory_;
  Buffer<double> means_, spreads_;
  Buffer<double> boosts_;  // 0 for a column that has only been zero.
  Buffer<double> offset_;
  Index seen_ = 0;
  Index due_ = tuning::kMomentsPeriod;
  Index reviewed_ = 0;
  Index delay_line_ = 1;
  Index has_offset_ = 0;
};

}  // namespace itl::streams
