// The update rule of LMS: a step along the criterion's gradient.
#pragma once

#include "streams/filters/step.hpp"
#include "streams/streams.hpp"

namespace itl::streams {

// weights += step × gradient, divided by (energy + ε) if normalised.
//
// Without ε a pause in the input would let the noise move the weights freely. It is a share of the
// input's mean energy, and so has no unit. The share falls with the error's power, so that an input
// that has turned faint, and whose noise has too, is still followed.
class GradientRule {
 public:
  explicit GradientRule(const FilterSettings& settings)
      : step_(*settings.rule.step), normalize_(settings.rule.normalize) {}

  ITL_INLINE Correction correct(const Sample& sample, const Pull& pull) {
    if (pull.energy < kSilence) return {pull.direction, 0, false};
    const double rate = normalize_ ? step_ / (pull.energy + regularizer(sample)) : step_;
    return {pull.direction, rate * pull.error * pull.weight, rate * pull.energy * pull.weight > 2};
  }

  void exchange(Archive& archive) {
    archive.field("seen", seen_);
    archive.field("mean_energy", mean_energy_);
    archive.field("output_power", output_power_);
    archive.field("error_power", error_power_);
  }

 private:
  // Set on echoes of speech at 30 and 40 dB SNR, where a third or thrice as much costs 1 to 3 dB.
  static constexpr double kLargestShare = 0.015;
  static constexpr double kSharePerNoise = 40;  // Per unit of error power / output power.
  static constexpr double kLongMemory = 65536;
  static constexpr double kShortMemory = 64;

  ITL_INLINE double regularizer(const Sample& sample) {
    const double noise = kSharePerNoise * error_power_;
    const double share =
        noise < kLargestShare * output_power_ ? noise / output_power_ : kLargestShare;
    seen_ = std::min(seen_ + 1, kLongMemory);
    const double newest = 1 / seen_;
    mean_energy_ += (sample.energy - mean_energy_) * newest;
    output_power_ += (std::min(sample.output * sample.output, 1e306) - output_power_) * newest;
    const double squared_error = std::min(sample.error * sample.error, output_power_);
    error_power_ += (squared_error - error_power_) * (1 / kShortMemory);
    return share * mean_energy_;
  }

  double step_;
  bool normalize_;
  double seen_ = 0;
  double mean_energy_ = 0;
  double output_power_ = 0;
  double error_power_ = 0;
};

}  // namespace itl::streams
