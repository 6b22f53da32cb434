// The shape P of the weights' covariance, which is deviation² × P. For each sample, `read` gives
// xᵀ P x, and `move` takes the sample in and steps along P x.
#pragma once

#include <cmath>

#include "streams/filters/inverse_correlation.hpp"
#include "streams/filters/tuning.hpp"

namespace itl::streams {

// The regressor of the scout: current - whitening × previous.
struct Whitened {
  const double* current;
  const double* previous;
  double whitening;

  template <class Load>
  ITL_INLINE Vec at(Load load) const {
    return load(current) - whitening * load(previous);
  }
};

struct Variances {
  double own;
  double scout;    // For the whitened regressor.
  bool restarted;  // P is new, and earlier variances say nothing of it.
};

// One sample's Kalman step: weights += pull.weight × pull.error × P direction / (variance + noise).
struct Move {
  Whitened regressor;
  Pull pull;
  double variance;
  double noise;  // The noise's variance over deviation².
  double* weights;
  double* scout;
  double scout_amount;
};

// One variance for each weight, at O(taps) a sample. It is not exact on coloured input, so the
// scout whitens that for itself.
class DiagonalCovariance {
 public:
  static constexpr bool kExact = false;

  explicit DiagonalCovariance(Layout layout)
      : size_(layout.size()), variances_(round_up(size_, kMaxLanes), 0.0) {
    restart();
  }

  void restart() { std::fill_n(variances_.begin(), size_, 1.0); }

  // What turns the size of the first errors into the deviation.
  static double prior_per_error(double mean_energy) {
    return std::sqrt(tuning::kPriorShare / mean_energy);
  }

  ITL_INLINE Variances read(const Sample&, const Whitened& regressor) const {
    Vec own{}, scout{};
    for_each_vector(size_, [&](Index i, auto load) {
      const Vec variance = simd::load(variances_.data() + i);
      const Vec x = load(regressor.current), whitened = regressor.at(load);
      own += variance * x * x;
      scout += variance * whitened * whitened;
    });
    return {simd::sum(own), simd::sum(scout), false};
  }

  // Returns the factor by which P was rescaled.
  ITL_INLINE double move(const Move& move) {
    const double gain = move.pull.weight * (1 / (move.variance + move.noise + kSilence));
    const double amount = gain * move.pull.error, shrinkage = tuning::kNovelty * gain;
    double* variances = variances_.data();
    for_each_vector(size_, [&](Index i, auto load) {
      const Vec variance = simd::load(variances + i), x = load(move.regressor.current);
      add_to(move.weights + i, amount * (variance * load(move.pull.direction)));
      add_to(move.scout + i, move.scout_amount * (variance * move.regressor.at(load)));
      simd::store(variances + i, variance - (variance * x * x * shrinkage) * variance);
    });
    return 1;
  }

  // Brings the largest variance back to 1, and returns that factor.
  double normalize() {
    Vec largest{};
    for (Index i = 0; i < size_; i += kLanes) {
      largest = simd::max(largest, simd::load(variances_.data() + i));
    }
    const double factor = 1 / std::max(simd::largest(largest), kSilence);
    for_each_vector(size_, [&](Index i, auto load) {
      const Vec scaled = simd::max(load(variances_.data()) * factor, simd::broadcast(kLeast));
      simd::store(variances_.data() + i, scaled);
    });
    return factor;
  }

  void exchange(Archive& archive) { archive.field("variances", variances_.data(), size_); }

 private:
  static constexpr double kLeast = 1e-12;

  Index size_;
  Buffer<double> variances_;
};

// The whole matrix, at O(taps²) a sample. The deviation is kept at or below the noise, so that no
// sample weighs more than 1, and P⁻¹ stays within the range of the input's correlation matrix.
class FullCovariance {
 public:
  static constexpr bool kExact = true;

  explicit FullCovariance(Layout layout)
      : layout_(layout), size_(layout.size()), inverse_(layout, 1 - 1 / (100 + 10.0 * size_), 0) {}

  void restart() { age_ = 0; }
  static double prior_per_error(double) { return 1; }

  // A sample that dwarfs all the information starts the matrix afresh at its level. While that
  // loses little, one that is merely louder does so too.
  ITL_INLINE Variances read(const Sample& sample, const Whitened&) {
    const double* x = sample.regressor;
    inverse_.follow_peaks(x);
    if (prior_ == kDiffusePrior) inverse_.meet_unseen(x, prior_);
    double variance = inverse_.project(x);
    const double share = age_ < size_ ? prior_ : kDiffusePrior;
    const bool mistaken = share != kDiffusePrior && sample.previous && !is_delay_line(sample);
    const bool restarts =
        age_ == 0 || mistaken || !(variance * share < 4 * static_cast<double>(size_));
    if (restarts) {
      start_from(is_delay_line(sample));
      variance = inverse_.project(x);
    }
    age_ = std::min(age_ + 1, size_);
    return {variance, variance, restarts};
  }

  ITL_INLINE double move(const Move& move) {
    const double noise = std::max(move.noise, kLeastForgetting), forgetting = std::min(noise, 1.0);
    const double kernel = move.pull.weight;
    const double weight = kernel * forgetting / (noise + (1 - kernel) * move.variance);
    const double amount = inverse_.update(weight, forgetting) * move.pull.error;
    for (Index i = 0; i < size_; i += kLanes) {
      const Vec direction = simd::load(inverse_.direction() + i);
      add_to(move.weights + i, amount * direction);
      add_to(move.scout + i, move.scout_amount * direction);
    }
    return 1 / forgetting;
  }

  double normalize() { return 1; }

  void exchange(Archive& archive) {
    inverse_.exchange(archive);
    archive.field("prior", prior_);
    archive.field("age", age_, size_);
  }

 private:
  static constexpr double kLeastForgetting = 1e-12;

  // With no regressor before it to compare, only one that has just begun to fill shows it.
  bool is_delay_line(const Sample& sample) const {
    const double *older = sample.regressor + layout_.frame(), *end = sample.regressor + size_;
    if (older == end) return false;
    return sample.previous ? std::equal(older, end, sample.previous)
                           : std::all_of(older, end, [](double value) { return value == 0; });
  }

  // The taps of a delay line share the output between them, and a vaguer prior would let its first
  // few rows fit the noise with huge weights. Other columns may cancel each other to any degree.
  void start_from(bool delay_line) {
    prior_ = delay_line ? static_cast<double>(size_) / tuning::kFullPriorShare : kDiffusePrior;
    inverse_.restart(prior_, delay_line);
    if (!delay_line) inverse_.forget_unseen();
    age_ = 0;
  }

  Layout layout_;
  Index size_;
  InverseCorrelation inverse_;
  double prior_ = kDiffusePrior;
  Index age_ = 0;  // Samples since the last start, up to the number of weights.
};

}  // namespace itl::streams
