// Detects a fixed step beyond the stability bound of LMS, step × |x|² < 2, by a runaway output.
#pragma once

#include <cmath>
#include <stdexcept>

#include "streams/filters/step.hpp"

namespace itl::streams {

[[noreturn]] inline void report_divergence(bool overshot) {
  throw std::range_error(
      overshot ? "the filter diverged: its step is too large for this input. Lower the step; with "
                 "normalize=True, steps below 1 are stable at any signal level"
               : "the filter diverged beyond the range of float64: keep the signals within 1e150");
}

// Judges each output by the largest desired value so far.
class Divergence {
 public:
  // Weights that were given, or are known to be good, may have a large output until a step fails.
  ITL_INLINE void check(const Sample& sample, bool proven, bool overshoots) {
    peak_ = std::max(peak_, std::abs(sample.desired));
    if (proven && !overshot_) peak_ = std::max(peak_, std::abs(sample.output));
    if (!overshoots) return;
    overshot_ = 1;
    if (std::abs(sample.output) > kRunaway * peak_) report_divergence(true);
  }

  // Leaves room for the rounding of an output that was summed in another order.
  bool is_far(double output, double desired) const {
    return std::abs(output) <= 0.5 * kRunaway * std::max(peak_, std::abs(desired));
  }

  bool overshot() const { return overshot_; }
  void accept_given_weights() { overshot_ = 0; }

  void exchange(Archive& archive) {
    archive.field("peak", peak_);
    archive.field("overshot", overshot_, 1);
  }

 private:
  static constexpr double kRunaway = 1e4;

  double peak_ = 0;
  Index overshot_ = 0;
};

}  // namespace itl::streams
