// The shadow (or background) filter of two-path echo cancellers. Its output is never returned.
#pragma once

#include <cmath>

#include "streams/filters/covariances.hpp"
#include "streams/filters/holdout.hpp"
#include "streams/filters/noise_level.hpp"

namespace itl::streams {

// Normalised LMS on Huber's loss, for a regressor and a target that are whitened by one lag:
//
//   w += clip(e, ±kShadowClip σ) P x / (xᵀ P x + damping × mean of xᵀ P x).
//
// Since it clips large errors rather than ignore them, it also reaches a weight whose samples all
// look like impulses. The damping grows while it predicts no better, so that it sees finer faults.
class ShadowFilter {
 public:
  explicit ShadowFilter(Index size)
      : size_(size),
        memory_(std::max(64.0, static_cast<double>(size))),
        weights_(round_up(size, kMaxLanes), 0.0),
        frozen_(weights_) {}

  double* weights() { return weights_.data(); }
  const double* frozen() const { return frozen_.data(); }  // As they were when the holdout began.

  void start_from(const Buffer<double>& weights) { frozen_ = weights_ = weights; }
  void freeze() { frozen_ = weights_; }

  ITL_INLINE Whitened regressor_of(const Sample& sample) const {
    if (!(sample.previous && follows_on_)) return {sample.regressor, sample.regressor, 0};
    return {sample.regressor, sample.previous, whitening_};
  }
  void skip() { follows_on_ = 0; }
  // After P has changed its shape.
  void forget_input() { seen_ = whitening_ = 0; }

  // Returns the step along P × regressor.
  ITL_INLINE double amount(const Whitened& regressor, double desired, double output,
                           const Variances& variances) {
    const double error = desired - regressor.whitening * last_desired_ - output;
    last_desired_ = desired;
    follows_on_ = 1;
    seen_ = variances.restarted ? 1 : std::min(seen_ + 1, memory_);
    mean_variance_ += (variances.shadow - mean_variance_) * (1 / seen_);
    if (!(std::abs(error) < kLargestWidth)) return 0;
    const double noise = noise_.update(std::abs(error));
    const double limit = tuning::kShadowClip * noise * noise_.trust();
    const double total = variances.shadow + damping_ * mean_variance_ + kSilence;
    return limited(limited(error, -limit, limit) / total, -1e300, 1e300);
  }

  void heed(const Holdout::Verdict& verdict, bool whitens) {
    using namespace tuning;
    const double lengths = static_cast<double>(std::max(kShortestHoldout, size_ / 4)) /
                           static_cast<double>(std::max(kShortestHoldout, size_));
    const double slower = 1 + kAnnealing * lengths;
    damping_ = std::clamp(verdict.evidence < 0 ? damping_ * slower : damping_ / slower,
                          kLeastDamping, kMostDamping);
    if (verdict.error > kRise * usual_error_) damping_ = kLeastDamping;
    usual_error_ += (verdict.error - usual_error_) / 8;
    whitening_ = whitens && verdict.colour > 0 ? std::min(verdict.colour, kMostWhitening) : 0;
  }

  void exchange(Archive& archive) {
    archive.field("weights", weights_.data(), size_);
    archive.field("frozen", frozen_.data(), size_);
    archive.part("noise", noise_);
    archive.field("seen", seen_);
    archive.field("mean_variance", mean_variance_);
    archive.field("damping", damping_);
    archive.field("usual_error", usual_error_);
    archive.field("whitening", whitening_);
    archive.field("last_desired", last_desired_);
    archive.field("follows_on", follows_on_, 1);
  }

 private:
  Index size_;
  double memory_;
  Buffer<double> weights_;
  Buffer<double> frozen_;
  NoiseLevel noise_;
  double seen_ = 0;
  double mean_variance_ = 0;
  double damping_ = tuning::kLeastDamping;
  double usual_error_ = 0;
  double whitening_ = 0;
  double last_desired_ = 0;
  Index follows_on_ = 0;  // It learnt from the sample before this one.
};

}  // namespace itl::streams
