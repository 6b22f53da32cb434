// The two online rules of Paiva and Príncipe's paper: the fixed point, and the gradient baseline.
#include <cmath>

#include "streams/kernel.hpp"
#include "streams/streams.hpp"

namespace itl::streams {
namespace {

// Below these, the plain sums of eq. 12 have lost digits to underflow.
constexpr double kLeastMass = 1e-30;
constexpr double kLeastMoment = 1e-250;

// Σ (value × scale)², over a buffer padded with zeros.
ITL_INLINE double sum_of_squares(const double* values, Index count, double scale) {
  Vec sum{};
  for (Index i = 0; i < count; i += kLanes) {
    const Vec scaled = simd::load(values + i) * scale;
    sum += scaled * scaled;
  }
  return simd::sum(sum);
}

// sqrt(Σ value² / divisor) for non-negative values of any size.
double root_mean_square(const double* values, Index count, double divisor) {
  Vec largest{};
  for (Index i = 0; i < count; i += kLanes) largest = simd::max(largest, simd::load(values + i));
  const double unit = std::max(simd::largest(largest), kSmallestWidth);
  return unit * std::sqrt(sum_of_squares(values, count, 1 / unit) / divisor);
}

// What both rules keep: the width, and the window's earlier samples.
class PaperTracker : public Tracker {
 public:
  PaperTracker(Index window, double width)
      : width_(width),
        earlier_(window - 1, kInfinity),
        scratch_(round_up(window, kMaxLanes), 0.0) {}

  double width() const final { return width_; }
  Index window() const final { return earlier_.size() + 1; }

  void exchange(Archive& archive) override {
    archive.field("width", width_);
    archive.part("earlier", earlier_);
  }

 protected:
  // The root of eq. 12 for any distances and any width, 0 included. Exponents are taken relative
  // to the nearest neighbour's, and no distance is squared.
  double careful_term(double sample) {
    const Index count = earlier_.count();
    const auto distances = [&](Index i) {
      return simd::min(simd::abs(sample - simd::load(earlier_.data() + i)), simd::broadcast(1e308));
    };
    Vec closest = distances(0);
    for (Index i = kLanes; i < count; i += kLanes) closest = simd::min(closest, distances(i));
    const double nearest = simd::smallest(closest);
    if (width_ == 0 || count == 1) return nearest;

    const Vec far = simd::broadcast(1e150);
    Vec mass{};
    for (Index i = 0; i < count; i += kLanes) {
      const Vec distance = distances(i);
      const Vec root_kernel = gaussian(0.5 * simd::min((distance - nearest) / width_, far) *
                                       simd::min((distance + nearest) / width_, far));
      mass += root_kernel * root_kernel;
      simd::store(scratch_.data() + i, root_kernel * distance);
    }
    return root_mean_square(scratch_.data(), count, simd::sum(mass));
  }

  double width_;
  Ring earlier_;

 private:
  Buffer<double> scratch_;
};

// Eqs. 11 and 12. The terms are kept as roots and summed afresh at every step, in units of the
// last width: so nothing drifts, and no signal level overflows.
class FixedPointTracker final : public PaperTracker {
 public:
  FixedPointTracker(Index window, double width) : PaperTracker(window, width), terms_(window, 0) {}

  std::unique_ptr<Tracker> clone() const override {
    return std::make_unique<FixedPointTracker>(*this);
  }

  void exchange(Archive& archive) override {
    PaperTracker::exchange(archive);
    archive.part("terms", terms_);
  }

  double update(double sample) override {
    if (earlier_.count() > 0 && !plain_step(sample)) {
      terms_.push(careful_term(sample));
      width_ = root_mean_square(terms_.data(), terms_.count(), static_cast<double>(terms_.count()));
    }
    earlier_.push(sample);
    return width_;
  }

 private:
  // Returns false, with no step taken, where the plain sums cannot be trusted.
  ITL_INLINE bool plain_step(double sample) {
    if (terms_.count() == 0 || width_ < kSmallestWidth) return false;
    const double inverse = 1 / width_;
    const KernelSums sums = kernel_sums(earlier_, sample, inverse);
    if (sums.mass < kLeastMass || sums.moment < kLeastMoment) return false;
    terms_.replace_oldest(0);
    const double staying = sum_of_squares(terms_.data(), terms_.count(), inverse);
    const double term = sums.moment / sums.mass;
    terms_.push(width_ * std::sqrt(term));
    width_ *= std::sqrt((staying + term) * (1 / static_cast<double>(terms_.count())));
    return true;
  }

  Ring terms_;
};

// width += step × Σ k (z² - 1) / (width × (Σ k + eps)), unless that would not be positive.
class GradientTracker final : public PaperTracker {
 public:
  GradientTracker(Index window, double width, double step, double eps)
      : PaperTracker(window, width), step_(step), eps_(eps) {}

  std::unique_ptr<Tracker> clone() const override {
    return std::make_unique<GradientTracker>(*this);
  }

  double update(double sample) override {
    if (earlier_.count() > 0) {
      const double next = width_ + step_ * slope(sample) / width_;
      if (next >= kSmallestWidth) width_ = std::min(next, kLargestWidth);
    }
    earlier_.push(sample);
    return width_;
  }

 private:
  double slope(double sample) {
    const KernelSums sums = kernel_sums(earlier_, sample, 1 / width_);
    if (eps_ > 0 || sums.mass >= kLeastMass) return (sums.moment - sums.mass) / (sums.mass + eps_);
    const double z = careful_term(sample) / width_;
    return z * z - 1;
  }

  double step_;
  double eps_;
};

}  // namespace

void Tracker::run(const double* samples, Index count, double* widths, Context& context) {
  const Index stretch = ceil_div(Index{1} << 20, window());
  for (Index begin = 0; begin < count; begin += stretch) {
    context.checkpoint();
    for (Index n = begin; n < std::min(count, begin + stretch); ++n) widths[n] = update(samples[n]);
  }
}

std::unique_ptr<Tracker> fixed_point_tracker(Index window, double width) {
  return std::make_unique<FixedPointTracker>(window, width);
}

std::unique_ptr<Tracker> gradient_tracker(Index window, double width, double step, double eps) {
  return std::make_unique<GradientTracker>(window, width, step, eps);
}

}  // namespace itl::streams
