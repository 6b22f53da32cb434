// A running sign test of e × x on each tap, for a wrong weight whose errors look like impulses.
#pragma once

#include <cmath>

#include "streams/filters/step.hpp"

namespace itl::streams {

// A weight that acts on a minority of the samples leaves the median error small, so the kernel
// rejects the very samples that could teach it. Impulses hit a few of any tap's samples; a wrong
// weight makes nearly all of its own pull the same way.
class SignTest {
 public:
  explicit SignTest(Index taps) : taps_(taps), pulls_(round_up(taps, kMaxLanes), 0.0) {}

  // Returns `width`, or one that admits the sample if a wrong weight explains its error.
  ITL_INLINE double widen(const Sample& sample, double width) {
    const double size = sample.size, scale = kRate / sample.energy;
    if (size <= kRejected * width) {
      for_each_vector(taps_, [&](Index i, auto load) {
        const Vec x = load(sample.regressor), pull = simd::load(&pulls_[i]);
        // The floor keeps a pull that fades for ever from becoming subnormal, and slow.
        simd::store(&pulls_[i], pull + (kFloor - pull) * (x * x * scale));
      });
      return width;
    }
    const Vec along = simd::broadcast(std::copysign(1.0, sample.error));
    unsigned explained = 0;
    for_each_vector(taps_, [&](Index i, auto load) {
      const Vec x = load(sample.regressor), pull = simd::load(&pulls_[i]), rate = x * x * scale;
      const Vec sign = x > 0 ? along : -along;
      explained |= simd::lanes_set((pull * sign > kPersistent) & (rate > kRate / 4 / taps_));
      simd::store(&pulls_[i], pull + (sign - pull) * rate);
    });
    if (!explained) return width;
    // The smaller of two such errors, since either may also hold an impulse.
    const double typical = std::min(size, std::exchange(last_size_, size));
    return std::clamp(2 * typical, width, kLargestWidth);
  }

  void exchange(Archive& archive) {
    archive.field("pulls", pulls_.data(), taps_);
    archive.field("last_size", last_size_);
  }

 private:
  static constexpr double kRejected = 1.5;  // Widths; the kernel is at a third there.
  // Together these ask for 14 rejections in a row of a tap that has the input to itself.
  static constexpr double kRate = 0.1, kPersistent = 0.75;
  static constexpr double kFloor = 1e-100;

  Index taps_;
  // For each tap, the recent mean of the sign of error × input over rejected samples, and of 0 over
  // the others. A sample counts by the tap's share of its energy.
  Buffer<double> pulls_;
  double last_size_ = 0;
};

}  // namespace itl::streams
