// One account of which samples of a series were spikes and where its level shifted.
#pragma once

#include <array>
#include <cmath>

#include "streams/filters/step.hpp"

namespace itl::streams {

// The series is z = y + level, where y[t] = f(y[t-1], ..., y[t-taps]) + σ × noise. A sample is
// sound, or a spike that says nothing of y, or the first after a shift of the level. Given those
// events, y and the level have a Kalman filter.
//
// Its state is y[t], which is yet to be seen, then the taps, and last the level. The covariance is
// in units of σ².
class SeriesHypothesis {
 public:
  enum Event { kSound, kSpike, kShift, kEvents };

  explicit SeriesHypothesis(Index taps)
      : size_(taps + 2), state_(size_, 0.0), covariance_(size_ * size_, 0.0) {}

  double newest() const { return state_[0]; }
  const double* taps() const { return &state_[1]; }
  double level() const { return state_.back(); }
  void set_level(double value) { state_.back() = value; }
  double forecast() const { return newest() + level(); }
  double spread() const { return std::sqrt(variance()); }  // Of the forecast, over σ.

  // For each event, its probability × the sample's density × σ. The errors of sound samples are
  // Student's t with 10 degrees of freedom, shifts with 4 and spikes with 1. So an error that is
  // larger than any before it is first taken for a spike.
  std::array<double, kEvents> chances(double sample, double noise) const {
    const double error = sample - forecast(), deviation = noise * spread();
    const double total = counts_[kSound] + counts_[kSpike] + counts_[kShift];
    std::array<double, kEvents> found;
    for (const Event event : {kSound, kSpike, kShift}) {
      const double scale = std::max(kLeastSizes[event] * deviation, sizes_[event]);
      const double z = limited(error / scale, -1e20, 1e20),
                   base = 1 / (1 + z * z / kDegrees[event]);
      const double cube = base * base * base;
      const double shape =
          event == kSpike ? base : cube * (event == kSound ? cube : 1) / std::sqrt(base);
      const double rate =
          std::max(counts_[event] / total, event == kShift && shifted_ ? kShiftAgain : 0);
      found[event] = rate * kPeaks[event] * shape * std::max(noise / scale, 1e-40);
    }
    return found;
  }

  // Takes in a sample. `scratch` is as long as the state.
  void observe(Event event, double sample, double noise, Vector& scratch) {
    const double error = sample - forecast();
    count(event, std::abs(error), noise);
    if (event == kSound) correct(error, scratch);
    if (event != kShift) return;
    // The new level may be anything, so it takes the whole error, and is as uncertain as y[t].
    state_.back() += error;
    for (Index i = 0; i < size_; ++i) at(i, size_ - 1) = at(size_ - 1, i) = -at(0, i);
    covariance_.back() = at(0, 0);
  }

  // Moves y[t] into the taps. `extend` must follow.
  void shift_taps() {
    const Index taps = size_ - 2;
    std::copy_backward(&state_[0], &state_[taps], &state_[taps + 1]);
    std::copy_backward(&at(0, 0), &at(taps, 0), &at(taps + 1, 0));
    for (Index i = 1; i < size_; ++i) std::copy_backward(&at(i, 0), &at(i, taps), &at(i, taps + 1));
  }

  // Sets the next y, and its covariances from the `slopes` of f along each tap.
  void extend(double next, const Vector& slopes) {
    state_[0] = next;
    for (Index i = 1; i < size_; ++i)
      at(0, i) = at(i, 0) = inner(&at(i, 1), slopes.data(), size_ - 2);
    at(0, 0) = 1 + inner(&at(0, 1), slopes.data(), size_ - 2);
    if (at(0, 0) > kLargestVariance) covariance_ = scaled(covariance_, kLargestVariance / at(0, 0));
  }

  void exchange(Archive& archive) {
    archive.field("state", state_.data(), size_);
    archive.field("covariance", covariance_.data(), size_ * size_);
    archive.field("counts", counts_.data(), kEvents);
    archive.field("sizes", sizes_.data(), kEvents);
    archive.field("shifted", shifted_, 1);
    archive.field("probability", probability);
  }

  double probability = 0;

 private:
  using ByEvent = std::array<double, kEvents>;

  // These were set on the series that bench/accuracy/predictor.py marks as seen.
  static constexpr ByEvent kDegrees{10, 1, 4}, kPeaks{0.389, 1 / kPi, 0.375};
  static constexpr ByEvent kLeastSizes{1, 7, 4};  // In deviations of the forecast.
  static constexpr ByEvent kPriorCounts{50, 1.5, 0.05};
  static constexpr double kShiftAgain = 0.03;  // The least chance of one shift after another.
  static constexpr double kCountMemory = 500, kSizeRate = 0.2;
  static constexpr double kLargestVariance = 1e8;  // A long gap must leave some digits.

  double& at(Index row, Index col) { return covariance_[row * size_ + col]; }
  // The covariance of entry i with the forecast.
  double with_forecast(Index i) const {
    return covariance_[i] + covariance_[(size_ - 1) * size_ + i];
  }
  double variance() const { return std::max(with_forecast(0) + with_forecast(size_ - 1), 1.0); }

  // Follows the events' rates, and the geometric means of their sizes.
  void count(Event event, double size, double noise) {
    for (Index k = 0; k < kEvents; ++k) counts_[k] += (kPriorCounts[k] - counts_[k]) / kCountMemory;
    counts_[event] += 1;
    shifted_ = event == kShift;
    if (event == kSound) return;
    const double first = event == kSpike && sizes_[event] == 0 ? size : 0;
    const double before = std::max({sizes_[event], first, kLeastSizes[kShift] * noise});
    sizes_[event] = std::pow(before, 1 - kSizeRate) * std::pow(size, kSizeRate);
  }

  void correct(double error, Vector& gains) {
    const double inverse = 1 / variance();
    for (Index i = 0; i < size_; ++i) gains[i] = with_forecast(i);
    for (Index i = 0; i < size_; ++i) {
      const double share = gains[i] * inverse;
      state_[i] += share * error;
      for (Index j = 0; j < size_; ++j) at(i, j) -= share * gains[j];
    }
  }

  Index size_;
  Vector state_, covariance_;
  ByEvent counts_ = kPriorCounts;
  ByEvent sizes_{};
  Index shifted_ = 0;  // At the last sample.
};

}  // namespace itl::streams
