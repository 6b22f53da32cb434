// Notices when a filter's weights have gone wrong.
#pragma once

#include <cmath>

#include "streams/filters/step.hpp"

namespace itl::streams {

// Judges each output by the largest desired value so far.
class Watch {
 public:
  // A rule with no unit fits the noise with huge weights while the input is faint, as at the start
  // of a recording. Says whether a far louder input has exposed weights that never predicted.
  ITL_INLINE bool fitted_noise(double energy, double desired, double output) {
    if (proven() || overshot_ || energy < kSilence) return false;
    const bool exposed = energy > kLouder * mean_energy_ &&
                         std::abs(output) > kTooLarge * std::max(peak_, std::abs(desired));
    seen_ += 1;
    mean_energy_ += (energy - mean_energy_) / seen_;
    hit_rate_ += ((std::abs(desired - output) < 0.5 * std::abs(desired)) - hit_rate_) * (1.0 / 64);
    return exposed;
  }

  ITL_INLINE bool diverged(const Sample& sample, bool overshoots) {
    peak_ = std::max(peak_, std::abs(sample.desired));
    // Weights that were given, or are known to be good, may have a large output until a step fails.
    if (proven() && !overshot_) peak_ = std::max(peak_, std::abs(sample.output));
    if (!overshoots) return false;
    overshot_ = 1;
    return std::abs(sample.output) > kRunaway * peak_;
  }

  bool overshot() const { return overshot_; }

  void accept_given_weights() {
    hit_rate_ = 1;
    overshot_ = 0;
  }

  void exchange(Archive& archive) {
    archive.field("peak", peak_);
    archive.field("seen", seen_);
    archive.field("mean_energy", mean_energy_);
    archive.field("hit_rate", hit_rate_);
    archive.field("overshot", overshot_, 1);
  }

 private:
  static constexpr double kLouder = 100;
  static constexpr double kTooLarge = 10;
  static constexpr double kRunaway = 1e4;

  // Once most outputs have come within half of the desired value, the weights stay trusted.
  bool proven() const { return hit_rate_ > 0.6; }

  double peak_ = 0;
  double seen_ = 0;
  double mean_energy_ = 0;
  double hit_rate_ = 0;
  Index overshot_ = 0;
};

}  // namespace itl::streams
