// A filter's burn-in: its output is bounded until a test shows that its weights predict.
#pragma once

#include <cmath>

#include "streams/filters/step.hpp"

namespace itl::streams {

// A rule with no unit fits the noise with huge weights while the input is faint, as at the start of
// a recording. So during the burn-in, if |x|² > kLouder × its mean and |y| > kTooLarge × max |d|,
// the weights are multiplied by max |d| / |y|. Weights that were given have no burn-in.
class BurnIn {
 public:
  bool passed() const { return passed_; }
  void pass() { passed_ = 1; }

  // Returns the factor for the weights: 1, or the one that brings this output down to the peak.
  ITL_INLINE double restraint(const Sample& sample) {
    if (passed_ || !sample.adapt || sample.energy < kSilence) return 1;
    peak_ = std::max(peak_, std::abs(sample.desired));
    const double size = std::abs(sample.output);
    const bool exposed = sample.energy > kLouder * mean_energy_ && size > kTooLarge * peak_;
    seen_ += 1;
    mean_energy_ += (sample.energy - mean_energy_) / seen_;
    return exposed ? peak_ / size : 1;
  }

  // It ends by a sign test of the outputs against the desired values...
  ITL_INLINE void count_agreement(const Sample& sample) {
    if (passed_ || !sample.adapt) return;
    credit_ += sign(sample.output) * sign(sample.desired);
    passed_ = credit_ > kDeviations * std::sqrt(seen_ + 1);
  }

  // ...or by a CUSUM of the log likelihood ratio between the outputs and no output.
  void add_evidence(double nats) {
    credit_ = std::max(0.0, credit_ + nats);
    passed_ = passed_ || credit_ > kDeviations * kDeviations / 2;
  }

  void exchange(Archive& archive) {
    archive.field("peak", peak_);
    archive.field("seen", seen_);
    archive.field("mean_energy", mean_energy_);
    archive.field("credit", credit_);
    archive.field("passed", passed_, 1);
  }

 private:
  static constexpr double kLouder = 100;
  static constexpr double kTooLarge = 10;
  static constexpr double kDeviations = 5;

  static int sign(double value) { return (value > 0) - (value < 0); }

  double peak_ = 0;
  double seen_ = 0;
  double mean_energy_ = 0;
  double credit_ = 0;
  Index passed_ = 0;
};

}  // namespace itl::streams
