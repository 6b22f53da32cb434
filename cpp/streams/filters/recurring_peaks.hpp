// Forecasts the surprises of a series that come back at a fixed lag, such as a shop's Sundays.
#pragma once

#include <cmath>

#include "infra/vectors.hpp"
#include "streams/archive.hpp"

namespace itl::streams {

// A peak that is kept out of the taps can never be learnt from them. So each lag k proposes the
// median of 0 and the surprises k and 2 k samples ago, and is believed if it has mostly been right.
class RecurringPeaks {
 public:
  explicit RecurringPeaks(Index lags) : surprises_(2 * lags, 0.0), hit_rates_(lags, 0.0) {}

  double expected() const { return expected_; }

  // `error` is that of a forecast without the peaks, or NaN.
  void update(double error, bool surprising) {
    for (Index k = 0; k < length(hit_rates_) && !std::isnan(error); ++k) {
      const double peak = proposal(k);
      if (peak == 0) continue;
      hit_rates_[k] =
          std::max(hit_rates_[k] + kRate * (hits(peak, error) - hit_rates_[k]), kLeastRate);
    }
    std::copy_backward(surprises_.begin(), surprises_.end() - 1, surprises_.end());
    // One gap or spike in the place of a peak must not break the chain.
    const bool missed = std::isnan(error) || (expected_ != 0 && !hits(expected_, error));
    surprises_[0] = missed ? expected_ : surprising ? error : 0;
    expected_ = 0;
    double best = kBelieved;
    for (Index k = 1; k < length(hit_rates_); ++k) {
      if (hit_rates_[k] <= best || proposal(k) == 0) continue;
      best = hit_rates_[k];
      expected_ = proposal(k);
    }
  }

  void exchange(Archive& archive) {
    archive.field("surprises", surprises_.data(), length(surprises_));
    archive.field("hit_rates", hit_rates_.data(), length(hit_rates_));
    archive.field("expected", expected_);
  }

 private:
  // It takes two hits in a row to be believed, and one miss is forgiven.
  static constexpr double kRate = 0.4, kBelieved = 0.5, kLeastRate = 1e-3;

  static bool hits(double peak, double error) {
    return std::abs(error - peak) < std::abs(peak) / 3;
  }

  // For the lag k + 1.
  double proposal(Index k) const {
    const auto [low, high] = std::minmax(surprises_[k], surprises_[2 * k + 1]);
    return std::clamp(0.0, low, high);
  }

  Vector surprises_;  // Newest first; 0 for an ordinary sample.
  Vector hit_rates_;
  double expected_ = 0;
};

}  // namespace itl::streams
