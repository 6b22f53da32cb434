// A holdout comparison of a filter with frozen rival weights, on samples that neither has learnt
// from. For n effective samples, the log likelihood ratio in the rival's favour is
//
//   n / 2 × (log(Σ e² / Σ e_rival²) - optimism).
#pragma once

#include <array>
#include <cmath>

#include "streams/filters/step.hpp"
#include "streams/filters/tuning.hpp"

namespace itl::streams {

// A fast filter lowers its error by following coloured noise, such as a second speaker, so its own
// error proves nothing. Frozen weights cannot do that for longer than the noise stays correlated.
class Holdout {
 public:
  // Each `error` is a root mean square, in the units of d.
  struct Verdict {
    double error, rival_error, gap;  // `gap` is between the two outputs.
    double harm;                     // The part of `error` that no output at all would have spared.
    double spread;                   // The root mean of xᵀ P x.
    double evidence;                 // For the rival, in nats.
    double own_merit, rival_merit;   // The evidence for each against no output at all.
    double predictability;           // Of the error, from its last two values.
    double tonality;                 // From 0 for a white error to 1 for a tone or an offset.
    double colour;                   // The lag 1 correlation that its error and the gap both reach.
  };

  Holdout(Index size, bool white)
      : size_(size), white_(white), period_(std::max(tuning::kShortestHoldout, size / 4)) {}

  // Returns whether the holdout is over.
  ITL_INLINE bool add(const Sample& sample, double rival_output, double variance, double noise) {
    const double rival = sample.desired - rival_output;
    if (count_ == 0) unit_ = noise;
    // An impulse spoils both errors, and is left out. One that only the loser makes counts in full.
    const double z = std::min(std::abs(sample.error), std::abs(rival)) / noise;
    const double weight = 1 / (unit_ * (1 + (z * z) * (z * z) * (1.0 / 200)));  // Half at z = 3.8.
    const auto scaled = [=](double value) { return std::clamp(value * weight, -1e100, 1e100); };
    const double own = scaled(sample.error), other = scaled(rival), plain = scaled(sample.desired);
    own_.add(own, count_);
    rival_.add(other, count_);
    gap_.add(own - other, count_);
    plain_ += plain * plain;
    variance_ += variance * (1.0 / tuning::kLongestHoldout);
    if (++count_ < due_) return false;
    due_ += period_;
    return first_ || count_ >= tuning::kLongestHoldout ||
           static_cast<double>(count_) >= 2 * correlation_time();
  }

  Verdict conclude() {
    const double count = static_cast<double>(count_), time = correlation_time();
    const auto rms = [&](double power) { return unit_ * std::sqrt(power / count); };
    // The log likelihood ratio for white errors. Coloured ones are fewer than they seem, and two
    // lags understate by how much, hence the square; but a holdout is worth two samples at least.
    const double half_count = std::max(1.0, count / (2 * time * time));
    const double own = std::log(own_.power()), rival = std::log(rival_.power());
    const double plain = std::log(std::max(plain_, kSilence));
    // While the regressor still holds samples that the rival has learnt from, a tone or an offset
    // in the noise biases its error downwards.
    const double share = white_ ? 0 : own_.predictability(),
                 tonality = (share * share) * (share * share);
    const double optimism = tuning::kOptimism * tonality * std::min(size_ / count, 1.0);
    const Verdict verdict{rms(own_.power()),
                          rms(rival_.power()),
                          rms(gap_.power()),
                          rms(std::max(own_.power() - 2 * plain_, 0.0)),
                          std::sqrt(variance_ / count) * std::sqrt(tuning::kLongestHoldout),
                          std::min(half_count * (own - rival - optimism), tuning::kMostPerHoldout),
                          half_count * (plain - own),
                          half_count * (plain - rival),
                          share,
                          tonality,
                          std::min(rival_.correlation(1), gap_.correlation(1))};
    restart();
    first_ = 0;
    return verdict;
  }

  bool rival_predicts() const { return 4 * rival_.power() < plain_; }

  void restart() {
    first_ = 1;
    own_ = rival_ = gap_ = {};
    plain_ = variance_ = 0;
    count_ = 0;
    due_ = period_;
  }

  void rescale(double factor) { variance_ *= factor; }

  void exchange(Archive& archive) {
    archive.field("own", own_.sums.data(), length(own_.sums));
    archive.field("rival", rival_.sums.data(), length(rival_.sums));
    archive.field("gap", gap_.sums.data(), length(gap_.sums));
    archive.field("plain", plain_);
    archive.field("variance", variance_);
    archive.field("first", first_, 1);
    archive.field("unit", unit_);
    archive.field("count", count_, tuning::kLongestHoldout + period_);
    if (archive.loading()) due_ = round_up(count_ + 1, period_);
  }

 private:
  struct Series {
    // The sums of the squared values and of their squared changes over lags 1 and 2, then the last
    // two values.
    std::array<double, 5> sums{};

    ITL_INLINE void add(double value, Index count) {
      auto& [squares, near, far, last, before] = sums;
      if (count == 0) last = before = value;
      squares += value * value;
      near += (value - last) * (value - last);
      far += (value - before) * (value - before);
      before = std::exchange(last, value);
    }
    double power() const { return std::max(sums[0], kSilence); }
    double correlation(int lag) const {
      return std::max((sums[0] - sums[lag] / 2) / power(), -1.0);
    }
    // The share of the power that the last two values explain.
    double predictability() const {
      const double first = correlation(1), left = std::max(1 - first * first, 1e-9);
      const double partial = std::clamp((correlation(2) - first * first) / left, -1.0, 1.0);
      return 1 - left * (1 - partial * partial);
    }
  };

  // Of error × gap, in samples. It is 1 if either is white. No tone is uncorrelated at both lags.
  double correlation_time() const {
    if (white_) return 1;
    const auto at = [&](int lag) { return own_.correlation(lag) * gap_.correlation(lag); };
    const double correlation = std::clamp(std::max(at(1), at(2)), 0.0, 0.9999);
    return (1 + correlation) / (1 - correlation);
  }

  double size_;
  bool white_;  // The noise is known to be.
  Index period_;
  Index due_ = period_;
  Index count_ = 0;
  Index first_ = 1;  // Its rival has learnt nothing, so it ends as soon as it may.
  double unit_ = 1;  // The sums are in this unit, so that any level of signal can be squared.
  Series own_, rival_, gap_;
  double plain_ = 0;
  double variance_ = 0;
};

}  // namespace itl::streams
