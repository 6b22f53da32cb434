#include "streams/kalman/kernel_mixture.hpp"

#include <cmath>

#include "infra/eigen.hpp"

namespace itl::streams {
namespace {

constexpr Index kWidths = KernelMixture::kWidths;
using Widths = Eigen::Array<double, kWidths, 1>;
using WidthsAt = Eigen::Map<Widths>;
using FixedWidthsAt = Eigen::Map<const Widths>;

// In units of the sensor's variance. The last grows to cover any innovation.
constexpr double kVariances[kWidths] = {1, 4, 16, 64, 256, 1024, 4096, 16384};
// Set on the tracks of bench/accuracy/kalman.py. Twice the prior's outliers cost 0.3% on normal
// noise, and four times the memory moves no error by 1%.
constexpr double kPrior[kWidths] = {0.9, 0.06, 0.024, 0.0096, 0.00384, 0.00154, 0.00061, 0.00041};
constexpr double kPriorSamples = 20, kMemory = 500;
constexpr double kPriorOutliers = 2, kPriorStaying = 0.025, kPriorSharing = 0.5;
constexpr double kMostStaying = 0.95, kMostSharing = 0.99;

constexpr double kFading = 1 - 1 / kMemory;
constexpr double kNegligible = 1e-100;  // Floors keep products from becoming subnormal, and slow.

ITL_INLINE Widths exp_of(Widths values) {
  for (Index k = 0; k < kWidths; k += simd::kLanes) {
    simd::store(values.data() + k, simd::exp(simd::load(values.data() + k)));
  }
  return values;
}

}  // namespace

KernelMixture::KernelMixture(Index sensors) : sensors_(sensors) {
  for (Sensor& sensor : sensors_) WidthsAt(sensor.shares) = FixedWidthsAt(kPrior);
  end_bursts();
}

void KernelMixture::end_bursts() {
  for (Sensor& sensor : sensors_) WidthsAt(sensor.last) = FixedWidthsAt(kPrior);
}

void KernelMixture::weigh(std::vector<Innovation>& innovations, std::vector<Fit>& fits) {
  // The likelihood of each width if all sensors share it, over that of independent widths.
  Widths joint = Widths::Ones(), joint_prior = Widths::Zero();
  double present = 0;
  for (Index i = 0; i < length(sensors_); ++i) {
    const Innovation& innovation = innovations[i];
    if (!innovation.present) continue;
    const Sensor& sensor = sensors_[i];
    Fit& fit = fits[i];
    const double unit = 1 / innovation.noise;
    fit.squared = std::min(innovation.value * unit * innovation.value, 1e250);
    fit.variance = std::min(innovation.variance * unit, 1e250);
    fit.staying = std::min(kMostStaying, (sensor.stayed + kPriorOutliers * kPriorStaying) /
                                             (sensor.outliers + kPriorOutliers));
    const Widths prior =
        (1 - fit.staying) * FixedWidthsAt(sensor.shares) + fit.staying * FixedWidthsAt(sensor.last);
    static constexpr double kLast[kWidths] = {0, 0, 0, 0, 0, 0, 0, 1};
    const Widths noise =
        FixedWidthsAt(kVariances).max(FixedWidthsAt(kLast) * (fit.squared - fit.variance));
    const Widths root = (noise + fit.variance).rsqrt(), precision = root * root;
    const Widths likelihood = exp_of(-0.5 * fit.squared * precision) * root;
    fit.density = (prior * likelihood).sum();
    const Widths ratio = (likelihood * (1 / fit.density)).max(kNegligible);
    WidthsAt(fit.prior) = prior;
    WidthsAt(fit.ratio) = ratio;
    WidthsAt(fit.precision) = precision;
    WidthsAt(fit.kept) = noise * precision;
    joint = (joint * ratio).max(kNegligible).min(1 / kNegligible);
    joint_prior += prior;
    present += 1;
  }
  if (present == 0) return;

  const double sharing = std::min(
      kMostSharing, (shared_ + kPriorOutliers * kPriorSharing) / (outliers_ + kPriorOutliers));
  joint *= joint_prior * (sharing / present);
  const double joint_mass = joint.sum(), scale = 1 / (joint_mass + 1 - sharing);
  joint *= scale;
  const double apart = (1 - sharing) * scale;

  double any_outlier = 0;
  for (Index i = 0; i < length(sensors_); ++i) {
    Innovation& innovation = innovations[i];
    if (!innovation.present) continue;
    Sensor& sensor = sensors_[i];
    const Fit& fit = fits[i];
    const FixedWidthsAt prior(fit.prior), precision(fit.precision);
    const Widths posterior = joint + apart * prior * FixedWidthsAt(fit.ratio);

    // The mixture of the widths' Kalman steps, reduced to its mean and variance.
    const Widths gains = posterior * precision;
    const double gain = gains.sum();
    innovation.weight = std::min(gain * (fit.variance + 1), 1.0);
    innovation.inflation =
        fit.squared < 1e250 ? (posterior * FixedWidthsAt(fit.kept)).sum() / gain : kInfinity;
    innovation.doubt =
        std::max((gains * ((precision - gain) * fit.squared)).sum(), 0.0) / innovation.noise;

    const double was_outlier = 1 - sensor.last[0];
    const double stayed = fit.staying * (posterior * FixedWidthsAt(sensor.last) / prior).sum();
    sensor.stayed = kFading * sensor.stayed + was_outlier * stayed;
    sensor.outliers = kFading * sensor.outliers + was_outlier;
    sensor.seen = std::min(sensor.seen + 1, kMemory);
    constexpr double kPriorShare = kPriorSamples / kMemory;
    const Widths target = (1 - kPriorShare) * posterior + kPriorShare * FixedWidthsAt(kPrior);
    WidthsAt(sensor.shares) +=
        (target - WidthsAt(sensor.shares)) * (1 / (sensor.seen + kPriorSamples));
    WidthsAt(sensor.last) = posterior;
    any_outlier = std::max(any_outlier, 1 - posterior[0]);
  }
  if (present == 1) return;
  shared_ = kFading * shared_ + any_outlier * joint_mass * scale;
  outliers_ = kFading * outliers_ + any_outlier;
}

double KernelMixture::log_likelihood(const std::vector<Innovation>& innovations,
                                     const std::vector<Fit>& fits) const {
  double total = 0;
  for (Index i = 0; i < length(sensors_); ++i) {
    if (innovations[i].present) total += std::log(fits[i].density);
  }
  return total;
}

void KernelMixture::exchange(Archive& archive) {
  archive.field("shared", shared_);
  archive.field("outliers", outliers_);
  for (Index i = 0; i < length(sensors_); ++i) archive.part(std::to_string(i).c_str(), sensors_[i]);
}

void KernelMixture::Sensor::exchange(Archive& archive) {
  archive.field("shares", shares, kWidths);
  archive.field("last", last, kWidths);
  archive.field("seen", seen);
  archive.field("stayed", stayed);
  archive.field("outliers", outliers);
}

}  // namespace itl::streams
