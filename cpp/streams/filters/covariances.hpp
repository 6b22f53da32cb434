// The shape P of the weights' covariance, which is deviation² × P. For each sample, `read` gives
// xᵀ P x, and `move` takes the sample in and steps along P x.
#pragma once

#include <cmath>
#include <complex>

#include "streams/filters/input_moments.hpp"
#include "streams/filters/inverse_correlation.hpp"
#include "streams/filters/tuning.hpp"

namespace itl::streams {

// The regressor of the shadow: current - whitening × previous.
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
  double shadow;                 // For the whitened regressor.
  bool restarted;                // P is new, and earlier variances say nothing of it.
  bool began_on_offset = false;  // Just found out: the prior did not allow for it.
};

// One sample's Kalman step: weights += pull.weight × pull.error × P direction / (variance + noise).
struct Move {
  Whitened regressor;
  Pull pull;
  double variance;
  double noise;  // The noise's variance over deviation².
  double* weights;
  double* shadow;
  double shadow_amount;
};

// One variance for each weight, D, at O(taps) a sample. It is not exact on coloured input, so the
// shadow whitens that for itself. Faint columns start with larger variances.
//
// An offset m that the columns share would take up the whole step. Then only the share `kept` of
// the variance along m remains: P = D - (1 - kept) D m mᵀ D / mᵀ D m. A complex offset spans
// a plane, that of m and i m, and both its axes are treated so.
class DiagonalCovariance {
 public:
  static constexpr bool kExact = false;

  explicit DiagonalCovariance(const FilterSettings& settings)
      : size_(settings.layout.size()),
        parts_(settings.layout.parts()),
        moments_(settings.layout),
        variances_(round_up(size_, kMaxLanes), 0.0),
        current_(variances_),
        previous_(variances_),
        direction_(variances_),
        turned_(variances_) {
    restart();
  }

  void restart() {
    std::fill_n(variances_.begin(), size_, 1.0);
    moments_.restart();
  }

  // What turns the size of the first errors into the deviation.
  static double prior_per_error(double mean_energy) {
    return std::sqrt(tuning::kPriorShare / mean_energy);
  }
  // The input's energy, as far as P leaves it.
  ITL_INLINE double energy_of(const Sample& sample) {
    return moments_.offset() ? energy_beside_offset(sample.regressor) : sample.energy;
  }

  ITL_INLINE Variances read(const Sample& sample, const Whitened& regressor) {
    InputMoments::News news;
    if (moments_.add(sample)) news = moments_.review(variances_.data());
    if (!moments_.offset()) return diagonal_variances(regressor, news.changed);
    const Variances found = read_beside_offset(regressor, news.changed);
    return {found.own, found.shadow, news.changed, news.began_on_offset};
  }

  // Returns the factor by which P was rescaled.
  ITL_INLINE double move(const Move& move) {
    Whitened regressor = move.regressor;
    const double* direction = move.pull.direction;
    if (moments_.offset()) {
      const bool own = direction == regressor.current;
      if (!own) deflate(direction, along_offset(direction), kept_, direction_);
      direction = own ? current_.data() : direction_.data();
      regressor = {current_.data(), previous_.data(), regressor.whitening};
    }
    // A pull on several samples must not overshoot them together.
    const double reach = move.pull.misfit > kSilence
                             ? product(direction, move.pull.direction) / move.pull.misfit
                             : 0;
    const double gain =
        move.pull.weight * (1 / (std::max(move.variance, reach) + move.noise + kSilence));
    const double amount = gain * move.pull.error, shrinkage = tuning::kNovelty * gain;
    double* variances = variances_.data();
    for_each_vector(size_, [&](Index i, auto load) {
      const Vec variance = simd::load(variances + i), x = load(regressor.current);
      add_to(move.weights + i, amount * (variance * load(direction)));
      add_to(move.shadow + i, move.shadow_amount * (variance * regressor.at(load)));
      simd::store(variances + i, variance - (variance * x * x * shrinkage) * variance);
    });
    return 1;
  }

  // Brings the largest variance, in its column's unit, back to 1, and returns that factor.
  double normalize() {
    Vec largest{};
    for (Index i = 0; i < size_; i += kLanes) {
      largest = simd::max(largest, simd::load(variances_.data() + i) / moments_.boosts_at(i));
    }
    const double factor = 1 / std::max(simd::largest(largest), kSilence);
    for_each_vector(size_, [&](Index i, auto load) {
      const Vec scaled =
          simd::max(load(variances_.data()) * factor, kLeast * moments_.boosts_at(i));
      simd::store(variances_.data() + i, scaled);
    });
    return factor;
  }

  void exchange(Archive& archive) {
    archive.field("variances", variances_.data(), size_);
    archive.field("kept", kept_);
    archive.part("survey", moments_);
  }

 private:
  using Multiple = std::complex<double>;

  static constexpr double kLeast = 1e-12;
  static constexpr double kLeastKept = 1e-14;  // Or the rounding of a constant input would count.

  // aᵀ D b
  ITL_INLINE double product(const double* a, const double* b) const {
    Vec total{};
    for_each_vector(size_, [&](Index i, auto load) {
      total += simd::load(variances_.data() + i) * load(a) * load(b);
    });
    return simd::sum(total);
  }

  ITL_INLINE Variances diagonal_variances(const Whitened& regressor, bool restarted) const {
    Vec own{}, shadow{};
    for_each_vector(size_, [&](Index i, auto load) {
      const Vec variance = simd::load(variances_.data() + i);
      const Vec x = load(regressor.current), whitened = regressor.at(load);
      own += variance * x * x;
      shadow += variance * whitened * whitened;
    });
    return {simd::sum(own), simd::sum(shadow), restarted};
  }

  // Sets the axes of the offset for the present D.
  [[gnu::noinline]] void find_axes() {
    const double* offset = moments_.offset();
    axis_variances_[0] = product(offset, offset) + kSilence;
    if (parts_ == 1) return;
    for (Index i = 0; i < size_; i += 2) {
      turned_[i] = -offset[i + 1];
      turned_[i + 1] = offset[i];
    }
    const double overlap = product(offset, turned_.data()) / axis_variances_[0];
    for (Index i = 0; i < size_; ++i) turned_[i] -= overlap * offset[i];
    axis_variances_[1] = product(turned_.data(), turned_.data()) + kSilence;
  }

  // The multiple of the offset that is nearest to x.
  [[gnu::noinline]] Multiple along_offset(const double* x) const {
    return {product(moments_.offset(), x) / axis_variances_[0],
            parts_ == 1 ? 0 : product(turned_.data(), x) / axis_variances_[1]};
  }

  double variance_of(Multiple multiple) const {
    return multiple.real() * multiple.real() * axis_variances_[0] +
           multiple.imag() * multiple.imag() * axis_variances_[1];
  }

  // Leaves the share `kept` of that multiple in x, so that P x = D result.
  [[gnu::noinline]] void deflate(const double* x, Multiple multiple, double kept,
                                 Buffer<double>& result) const {
    for_each_vector(size_, [&](Index i, auto load) {
      Vec part = multiple.real() * load(moments_.offset());
      if (parts_ == 2) part += multiple.imag() * load(turned_.data());
      simd::store(result.data() + i, (load(x) - part) + kept * part);
    });
  }

  [[gnu::noinline]] double energy_beside_offset(const double* x) {
    find_axes();
    deflate(x, along_offset(x), std::sqrt(kept_), current_);
    return product(current_.data(), current_.data()) + kSilence;
  }

  [[gnu::noinline]] Variances read_beside_offset(Whitened regressor, bool changed) {
    find_axes();
    const Multiple now = along_offset(regressor.current), before = along_offset(regressor.previous);
    deflate(regressor.current, now, 0, current_);
    const double matching =
        product(current_.data(), current_.data()) /
        (static_cast<double>(size_ / parts_ - 1) * (variance_of(now) + kSilence));
    const double pace = changed ? kInfinity : tuning::kOffsetPace;
    kept_ = std::clamp(limited(matching, kept_ / pace, kept_ * pace), kLeastKept, 1.0);

    deflate(regressor.current, now, kept_, current_);
    deflate(regressor.previous, before, kept_, previous_);
    Variances found =
        diagonal_variances({current_.data(), previous_.data(), regressor.whitening}, changed);
    const double rest = kept_ * (1 - kept_);
    found.own += rest * variance_of(now);
    found.shadow += rest * variance_of(now - regressor.whitening * before);
    return found;
  }

  Index size_, parts_;
  InputMoments moments_;
  Buffer<double> variances_;
  double kept_ = 1;
  // Scratch, from `read` to `move`: aᵀ D a for each axis a, and three deflated vectors.
  double axis_variances_[2] = {1, 1};
  Buffer<double> current_, previous_, direction_;
  Buffer<double> turned_;  // The second axis: i m, made orthogonal to m under D.
};

// The whole matrix, at O(taps²) a sample. The deviation is kept at or below the noise, so that no
// sample weighs more than 1, and P⁻¹ stays within the range of the input's correlation matrix.
class FullCovariance {
 public:
  static constexpr bool kExact = true;

  explicit FullCovariance(const FilterSettings& settings)
      : layout_(settings.layout),
        size_(layout_.size()),
        forecasts_(settings.rule.forecasts),
        inverse_(layout_, 1 - 1 / (100 + 10.0 * size_), 0) {}

  void restart() { age_ = 0; }
  // A matrix that was given is never started afresh.
  void assign(const Columns& root) {
    inverse_.assign(root);
    prior_ = 0;
    age_ = size_;
  }
  static double prior_per_error(double) { return 1; }
  double energy_of(const Sample& sample) const { return sample.energy; }

  // A sample that dwarfs all the information starts the matrix afresh at its level. While that
  // loses little, one that is merely louder does so too.
  ITL_INLINE Variances read(const Sample& sample, const Whitened&) {
    const double* x = sample.regressor;
    inverse_.follow_peaks(x);
    if (prior_ == kDiffusePrior) inverse_.meet_unseen(x, prior_);
    double variance = inverse_.project(x);
    const double share = age_ < size_ ? prior_ : std::min(prior_, kDiffusePrior);
    const bool mistaken =
        share > kDiffusePrior && !forecasts_ && sample.previous && !is_delay_line(sample);
    const bool restarts =
        age_ == 0 || mistaken || !(variance * share < 4 * static_cast<double>(size_));
    if (restarts) {
      start_from(forecasts_ || is_delay_line(sample));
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
      add_to(move.shadow + i, move.shadow_amount * direction);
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
    if (forecasts_) prior_ = tuning::kForecastPrior;
    inverse_.restart(prior_, delay_line);
    if (!delay_line) inverse_.forget_unseen();
    age_ = 0;
  }

  Layout layout_;
  Index size_;
  bool forecasts_;
  InverseCorrelation inverse_;
  double prior_ = kDiffusePrior;
  Index age_ = 0;  // Samples since the last start, up to the number of weights.
};

}  // namespace itl::streams
