// What a filter optimises. Each criterion turns a sample into a Pull.
#pragma once

#include <memory>
#include <optional>

#include "streams/filters/loss_width.hpp"
#include "streams/filters/sign_test.hpp"
#include "streams/filters/step.hpp"
#include "streams/filters/tuning.hpp"
#include "streams/kernel.hpp"
#include "streams/streams.hpp"

namespace itl::streams {

// A criterion's kernel width: fixed, a tracker's, or its own.
class KernelWidth {
 public:
  explicit KernelWidth(const FilterSettings& settings)
      : tracker_(settings.criterion.tracker ? settings.criterion.tracker->clone() : nullptr),
        width_(tracker_ ? tracker_->width() : settings.criterion.width.value_or(1)) {
    if (tracker_ || settings.criterion.width) return;
    const Index size = settings.layout.size();
    follows_noise_ = settings.rule.tunes_itself();
    if (!follows_noise_) own_ = Own{LossWidth(size), SignTest(size)};
  }
  KernelWidth(const KernelWidth& other)
      : tracker_(other.tracker_ ? other.tracker_->clone() : nullptr),
        own_(other.own_),
        follows_noise_(other.follows_noise_),
        width_(other.width_) {}

  double value() const { return width_; }

  // Returns 1 / width.
  ITL_INLINE double update(const Sample& sample) {
    if (tracker_) {
      width_ = tracker_->update(sample.error);
    } else if (follows_noise_) {
      width_ = std::min(tuning::kDeviations * sample.noise, kLargestWidth);
    } else if (own_ && sample.energy >= kSilence) {
      width_ = own_->width.update(sample.size, sample.output);
      if (sample.adapt) width_ = own_->sign_test.widen(sample, width_);
    }
    return 1 / std::max(width_, kSmallestWidth);
  }

  void exchange(Archive& archive) {
    archive.field("width", width_);
    if (tracker_) archive.part("tracker", *tracker_);
    if (!own_) return;
    archive.part("loss_width", own_->width);
    archive.part("neglect", own_->sign_test);
  }

 private:
  // A fixed step cannot slow down or catch up, so its width has to.
  struct Own {
    LossWidth width;
    SignTest sign_test;
  };

  std::unique_ptr<Tracker> tracker_;
  std::optional<Own> own_;
  bool follows_noise_ = false;
  double width_;
};

// Minimises e² / 2.
class SquaredError {
 public:
  static constexpr bool kRobust = false;

  explicit SquaredError(const FilterSettings&) {}
  double width() const { return kInfinity; }
  void exchange(Archive&) {}

  ITL_INLINE Pull pull(const Sample& sample, const double*) {
    return {sample.regressor, sample.error, 1, sample.energy};
  }
};

// Maximises σ² exp(-e² / 2σ²).
class Correntropy {
 public:
  static constexpr bool kRobust = true;

  explicit Correntropy(const FilterSettings& settings) : width_(settings) {}
  double width() const { return width_.value(); }
  void exchange(Archive& archive) { width_.exchange(archive); }

  ITL_INLINE Pull pull(const Sample& sample, const double*) {
    const Vec z = simd::broadcast(sample.size) * width_.update(sample);
    return {sample.regressor, sample.error, gaussian(z * z)[0], sample.energy};
  }

 private:
  KernelWidth width_;
};

// Maximises fiducial × correntropy + (1 - fiducial) × mean of σ² exp(-(e - e_j)² / 4σ²), where e_j
// are the window's earlier errors under the present weights. That mean is the newest sample's share
// of the information potential. Frozen samples stay out of the window.
class ErrorEntropy {
 public:
  static constexpr bool kRobust = true;

  explicit ErrorEntropy(const FilterSettings& settings)
      : taps_(settings.layout.size()),
        stride_(round_up(taps_, kMaxLanes)),
        size_((*settings.criterion.window - 1) * settings.layout.parts()),
        fiducial_(settings.criterion.fiducial),
        correntropy_(settings),
        regressors_(size_ * stride_, 0.0),
        desired_(size_, 0.0),
        energies_(round_up(size_, kMaxLanes), 0.0),
        differences_(energies_),
        shares_(energies_),
        gradient_(stride_, 0.0) {}

  double width() const { return correntropy_.width(); }

  void exchange(Archive& archive) {
    correntropy_.exchange(archive);
    archive.field("regressors", regressors_.data(), size_ * stride_);
    archive.field("desired", desired_.data(), size_);
    archive.field("energies", energies_.data(), size_);
    archive.field("next", next_, size_ - 1);
    archive.field("count", count_, size_);
  }

  // `weights` is padded with zeros.
  Pull pull(const Sample& sample, const double* weights) {
    const Pull own = correntropy_.pull(sample, weights);
    if (!sample.adapt) return own;
    const double per_pair = 0.5 * (1 - fiducial_) / static_cast<double>(std::max<Index>(count_, 1));
    const auto [total, largest] = share_out(sample, weights, per_pair);
    const double own_share = fiducial_ * own.weight * own.error + total;
    // The direction keeps the input's unit alone, or the filter's products with it could overflow.
    const double unit = std::max({std::abs(own_share), largest, kSmallestWidth});

    double* newest = regressors_.data() + next_ * stride_;
    for_each_vector(taps_, [&](Index i, auto load) {
      const Vec regressor = load(sample.regressor);
      Vec gradient = own_share * regressor;
      for (Index j = 0; j < count_; ++j) {
        gradient -= shares_[j] * simd::load(regressors_.data() + j * stride_ + i);
      }
      simd::store(gradient_.data() + i, gradient * (1 / unit));
      simd::store(newest + i, regressor);
    });
    Vec pairs{};
    for_each_vector(count_, [&](Index, auto load) {
      pairs += (load(shares_.data()) * (1 / unit)) * (load(differences_.data()) * (1 / unit));
    });
    const double scaled = own.error / unit;
    const double misfit = fiducial_ * own.weight * scaled * scaled + simd::sum(pairs);
    Vec earlier_energy{};
    for (Index j = 0; j < count_; j += kLanes) earlier_energy += simd::load(energies_.data() + j);
    const double energy =
        0.5 * (1 + fiducial_) * sample.energy + per_pair * simd::sum(earlier_energy);

    desired_[next_] = sample.desired;
    energies_[next_] = sample.energy;
    next_ = next_ + 1 == size_ ? 0 : next_ + 1;
    count_ = std::min(count_ + 1, size_);
    return {gradient_.data(), unit, 1, energy, misfit};
  }

 private:
  // Sets shares[j] to the coefficient of (regressor - regressor j) in the gradient. Returns their
  // sum and their largest size.
  std::pair<double, double> share_out(const Sample& sample, const double* weights,
                                      double per_pair) {
    for (Index j = 0; j < count_; ++j) {
      const double* regressor = regressors_.data() + j * stride_;
      Vec output{};
      for (Index i = 0; i < taps_; i += kLanes) {
        output += simd::load(weights + i) * simd::load(regressor + i);
      }
      differences_[j] = sample.error - (desired_[j] - simd::sum(output));
    }
    const double inverse_width = 1 / std::max(width(), kSmallestWidth);
    Vec total{}, largest{};
    for_each_vector(count_, [&](Index j, auto load) {
      const Vec difference = load(differences_.data()), z = difference * inverse_width;
      const Vec share = per_pair * difference * gaussian(0.5 * z * z);
      simd::store(shares_.data() + j, share);
      total += share;
      largest = simd::max(largest, simd::abs(share));
    });
    return {simd::sum(total), simd::largest(largest)};
  }

  Index taps_;
  Index stride_;
  Index size_;
  double fiducial_;
  Correntropy correntropy_;
  Buffer<double> regressors_;  // (size, stride)
  Buffer<double> desired_;
  Buffer<double> energies_;
  Buffer<double> differences_;  // The newest error less each earlier one.
  Buffer<double> shares_;
  Buffer<double> gradient_;
  Index next_ = 0;
  Index count_ = 0;
};

}  // namespace itl::streams
