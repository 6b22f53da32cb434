// Eqs. 11 and 12 in units of a pilot width that order statistics supply.
//
// The paper's rule feeds its own width back with a slope near 1, which makes it slow and lets
// isolated samples and ties steer it. Here the spacing of each sample's neighbours in rank gives
// its density, and the pilot is inversely proportional to the window's mean density (the
// information potential). Eq. 12 at the pilot then corrects for the distribution's shape.
#include <cmath>
#include <limits>

#include "stats/tuning.hpp"
#include "streams/kernel.hpp"
#include "streams/streams.hpp"

namespace itl::streams {
namespace {

// Values closer than this share of the interquartile range differ by rounding only.
constexpr double kTieTolerance = 1e-9;
// Keeps the crowding of the longest window, summed over that window, finite.
constexpr double kLeastSpan = 1e-292;
// Bounds the correction where one value makes up most of the window.
constexpr double kLeastTerm = 0.25;
// The width is at most this many times what a lone normal mode of the local spread would get. With
// less slack, the noise in the mean term would show on normal data.
constexpr double kShapeSlack = 1.3;

// Pilot × mean density, fitted to the paper's level on normal data for windows of 2 to 3,000.
double pilot_level(Index samples) {
  const auto size = static_cast<double>(samples);
  return 0.31 * std::pow(size, -0.185) * (1 + 2.6 / size);
}

class RobustTracker final : public Tracker {
 public:
  RobustTracker(Index window, double width)
      : reach_(std::max<Index>(2, std::lround(0.6 * std::sqrt(window)))),
        width_(width),
        earlier_(window - 1),
        crowding_(window),
        sizes_(window),
        terms_(window) {}

  std::unique_ptr<Tracker> clone() const override { return std::make_unique<RobustTracker>(*this); }
  double width() const override { return width_; }
  Index window() const override { return earlier_.size() + 1; }
  double largest_sample() const override { return std::numeric_limits<double>::max(); }

  void exchange(Archive& archive) override {
    archive.field("width", width_);
    archive.part("earlier", earlier_);
    archive.field("level", level_);
    archive.part("crowding", crowding_);
    archive.part("sizes", sizes_);
    archive.part("terms", terms_);
  }

  double update(double sample) override {
    sample = std::clamp(sample, -kLargestWidth, kLargestWidth);
    const Neighbourhood near = neighbourhood(sample);
    // A window that holds one value says nothing about the width.
    if (near.crowding > 0) {
      const auto size = static_cast<double>(earlier_.count() + 1);
      const double least = stats::kLeastPairedSteps * near.step, most = level_ * size;
      const double crowding = least * near.crowding > most ? most / least : near.crowding;
      // The mean density is a ratio of means, so that the first, rough estimates count for little.
      const double inverse_pilot = crowding_.push(crowding) / (sizes_.push(size) * level_);
      const KernelSums sums = kernel_sums(earlier_, sample, inverse_pilot);
      // One more neighbour, a pilot width away, makes an isolated sample's term neutral.
      const double term = (sums.moment + 1) / (sums.mass + 1);
      const double least_term = std::clamp(least * inverse_pilot, kLeastTerm, 1.0);
      width_ = shape_factor(terms_.push(std::max(term, least_term))) / inverse_pilot;
    }
    if (earlier_.count() < earlier_.size()) level_ = pilot_level(earlier_.count() + 2);
    earlier_.push(sample);
    return width_;
  }

 private:
  struct Neighbourhood {
    double crowding = 0;  // Samples per unit of the signal.
    double step = 0;      // From a tied sample to the nearest other value; 0 without a tie.
  };

  // In a normal mode of deviation s, the mean term at u = pilot / s is 1 - (u² / (1 + u²))².
  // Solving for u shows how far separate modes have inflated the pilot: one mode has u = level ×
  // 2√π.
  ITL_INLINE double shape_factor(double mean_term) const {
    const double root = std::sqrt(std::max(1 - mean_term, 1e-9));
    return std::min(kShapeSlack * level_ * std::sqrt(4 * kPi * (1 - root) / root), 1.0);
  }

  // Spans the sample's ties and `reach_` more values on each side.
  ITL_INLINE Neighbourhood neighbourhood(double sample) const {
    const Index count = earlier_.count();
    if (count == 0) return {};
    const double tolerance =
        kTieTolerance * (earlier_[3 * (count - 1) / 4] - earlier_[(count - 1) / 4]);
    Index below = 0, up_to = 0;
    for (Index i = 0; i < count; i += kLanes) {
      const Vec values = simd::load(earlier_.data() + i);
      below += __builtin_popcount(simd::lanes_set(values < sample - tolerance));
      up_to += __builtin_popcount(simd::lanes_set(values <= sample + tolerance));
    }
    if (up_to - below == count) return {};

    const Index first = std::max<Index>(below - reach_, 0), end = std::min(up_to + reach_, count);
    const double span = std::max(earlier_[end - 1], sample) - std::min(earlier_[first], sample);
    const double gap_below = below > 0 ? sample - earlier_[below - 1] : kInfinity;
    const double step = up_to > below ? std::min(gap_below, earlier_[up_to] - sample) : 0;
    double crowding = static_cast<double>(end - first) / std::max(span, kLeastSpan);
    if (span < 2.5 * step) {
      // On a coarse grid the span cuts the neighbouring ties short; the sample's own cell is whole.
      crowding =
          std::max(crowding, static_cast<double>(up_to - below) / std::max(step, kLeastSpan));
    }
    return {crowding, step};
  }

  Index reach_;
  double level_ = 0;
  double width_;
  SortedWindow earlier_;
  SlidingMean crowding_;
  SlidingMean sizes_;
  SlidingMean terms_;
};

}  // namespace

std::unique_ptr<Tracker> robust_tracker(Index window, double width) {
  return std::make_unique<RobustTracker>(window, width);
}

}  // namespace itl::streams
