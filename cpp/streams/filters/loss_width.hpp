// The automatic kernel width beside a fixed step: 1.25 to 5 times the median absolute error.
#pragma once

#include <cmath>

#include "streams/windows.hpp"

namespace itl::streams {

// A loss needs a kernel that covers the ordinary errors, measured from zero, where a density needs
// a fraction of their spread. So this width is a multiple of the median absolute error. A narrow
// kernel rejects more but learns slowly: the multiple is small only while there are impulses to
// reject and the error has stopped moving.
class LossWidth {
 public:
  explicit LossWidth(Index taps)
      : floor_growth_(1 + 1 / (1000 + 50 * static_cast<double>(taps))),
        lag_rate_(0.25 / static_cast<double>(taps)) {}

  ITL_INLINE double update(double size, double output) {
    errors_.push(size);
    latest_.push(size);
    output_size_ += (std::abs(output) - output_size_) * (1.0 / kLatest);

    const Index count = errors_.count();
    const double median = std::max(errors_[(count - 1) / 2], kSmallestWidth);
    // A change of system raises nearly every error at once, to about the size of the output.
    const bool plausible = count >= kLatest && latest_[kLatest / 2] < 3 * output_size_;
    const double sudden = plausible ? latest_[kLatest / 4 - 1] : 0;
    const double scale = std::max(median, 1.5 * sudden);
    floor_ = count < kWindow ? median : std::clamp(floor_ * floor_growth_, 1e-3 * median, median);
    lagging_ += (median - lagging_) * lag_rate_;

    const double outlier = size > kOutlier * scale ? 1 : 0;
    impulse_rate_ += (outlier * (1 - last_outlier_) - impulse_rate_) * 1e-3;
    last_outlier_ = outlier;

    const double narrow = blend(kNarrowest, kNarrow, output_size_ / median, 3, 10);
    const double steady = blend(kWide, narrow, impulse_rate_, 0.002, 0.006);
    const double multiple = blend(steady, kWide, std::max(scale, lagging_) / floor_, 1.7, 2.7);
    // The first errors may be impulses, with no others to show it.
    const double trust = std::min(static_cast<double>(count * count) / 64, 1.0);
    return std::min(trust * multiple * scale, kLargestWidth);
  }

  void exchange(Archive& archive) {
    archive.part("errors", errors_);
    archive.part("latest", latest_);
    archive.field("output_size", output_size_);
    archive.field("floor", floor_);
    archive.field("lagging", lagging_);
    archive.field("impulse_rate", impulse_rate_);
    archive.field("last_outlier", last_outlier_);
  }

 private:
  static constexpr Index kWindow = 100;
  // With 12, noise that is one fifth impulses passes for a change often enough to cost 8 dB.
  static constexpr Index kLatest = 16;

  // In median absolute errors, of which a normal deviation has 1.48.
  static constexpr double kWide = 5;          // Learns at 88% of the rate of squared error.
  static constexpr double kNarrow = 2.6;      // 65%.
  static constexpr double kNarrowest = 1.25;  // 27%: for noise that rivals the output.
  static constexpr double kOutlier = 6.5;     // Normal noise passes it once in 10,000 samples.

  // Goes from `from` to `to` as `signal` goes from `low` to `high`.
  static ITL_INLINE double blend(double from, double to, double signal, double low, double high) {
    return from + (to - from) * std::clamp((signal - low) * (1 / (high - low)), 0.0, 1.0);
  }

  double floor_growth_;
  double lag_rate_;
  SortedWindow errors_{kWindow};
  SortedWindow latest_{kLatest};
  double output_size_ = 0;
  double floor_ = 0;         // The median's recent low: the noise, once the filter has converged.
  double lagging_ = 0;       // The median a few filter lengths ago.
  double impulse_rate_ = 0;  // Runs of outliers per sample.
  double last_outlier_ = 0;
};

}  // namespace itl::streams
