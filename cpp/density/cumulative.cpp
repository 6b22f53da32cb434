#include "density/cumulative.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "infra/simd.hpp"
#include "stats/special_functions.hpp"

namespace itl::density {
namespace {

constexpr double kHalfSpan = 0.25;  // Of a group, in widths.
constexpr double kSaturated = 8.5;  // Φ is 1 from here on.
constexpr double kDeepest = -11;    // The series keeps 12 digits down to here.
constexpr Index kFewestExpanded = 6;

using stats::normal_cdf;

}  // namespace

Cumulative::Cumulative(Vector x, Vector weights, double width)
    : x_(std::move(x)), weights_(std::move(weights)), width_(width) {
  const Index count = length(x_);
  for (Index begin = 0, end; begin < count; begin = end) {
    double own = weight(begin);
    for (end = begin + 1; end < count && x_[end] - x_[begin] <= 2 * kHalfSpan * width; ++end) {
      own += weight(end);
    }
    const bool expanded = end - begin >= kFewestExpanded;
    groups_.push_back({begin, end, total_, expanded ? length(moments_) : -1});
    if (expanded) moments_.push_back(moments_of(begin, end));
    total_ += own;
  }
}

// The sums of weight u^k / k!, where u is the distance in widths from the group's middle.
Cumulative::Moments Cumulative::moments_of(Index begin, Index end) const {
  simd::Vec sums[kOrder] = {};
  for (Index i = begin; i < end; i += simd::kLanes) {
    const simd::Mask inside = simd::first_lanes(end - i);
    const simd::Vec offset = simd::load_first(&x_[i], end - i) - x_[begin];
    const simd::Vec u = inside ? offset / width_ - kHalfSpan : simd::Vec{};
    simd::Vec term = !weights_.empty() ? simd::load_first(&weights_[i], end - i)
                     : inside          ? simd::broadcast(1)
                                       : simd::Vec{};
    for (simd::Vec& sum : sums) sum += term, term *= u;
  }
  Moments moments;
  double factorial = 1;
  for (int k = 0; k < kOrder; factorial *= ++k) moments[k] = simd::sum(sums[k]) / factorial;
  return moments;
}

// Φ(z - u) = Φ(z) - φ(z) sum_k He_{k-1}(z) u^k / k!, with Hermite's polynomials He.
double Cumulative::of_group(const Group& group, double y) const {
  const double z = (y - x_[group.begin]) / width_ - kHalfSpan;
  double sum = 0;
  if (group.moments < 0 || z < kDeepest) {
    for (Index i = group.begin; i < group.end; ++i) {
      sum += weight(i) * normal_cdf((y - x_[i]) / width_);
    }
    return sum;
  }
  const Moments& moments = moments_[group.moments];
  double hermite = 1, previous = 0;
  for (int k = 1; k < kOrder; ++k) {
    sum += moments[k] * hermite;
    previous = std::exchange(hermite, z * hermite - (k - 1) * previous);
  }
  return moments[0] * normal_cdf(z) - stats::normal_density(z) * sum;
}

double Cumulative::at(double y, double beside) const {
  if (y == -kInfinity) return 0;
  auto group = std::partition_point(groups_.begin(), groups_.end(), [&](const Group& g) {
    return (y - x_[g.end - 1]) / width_ > kSaturated;
  });
  if (group == groups_.end()) return total_;
  double sum = group->before;
  for (; group != groups_.end(); ++group) {
    // Φ(z) < exp(-z² / 2) below 0, which bounds all that the remaining groups can add.
    const double z = (y - x_[group->begin]) / width_;
    if (z < -5 && total_ * std::exp(-z * z / 2) <= 1e-14 * (sum + beside)) break;
    sum += of_group(*group, y);
  }
  return sum;
}

double Cumulative::folded_at(double y, const reflection::Bounds& bounds) const {
  if (y <= bounds.low[0]) return 0;
  if (y >= bounds.high[0]) return total_;
  double sum = 0;
  reflection::for_each_preimage(y, bounds, kSaturated * width_, [&](double bottom, double top) {
    const double upper = at(top, sum);
    sum += upper - at(bottom, sum + upper);
  });
  return sum;
}

void Cumulative::evaluate(const double* targets, Index count, const reflection::Bounds& bounds,
                          double* out, Context& context) const {
  constexpr Index kBand = 64;
  context.parallel_for(ceil_div(count, kBand), 5e3 * count, [&](Index task, int) {
    for (Index m = task * kBand; m < std::min(count, (task + 1) * kBand); ++m) {
      const double sum = bounds.empty() ? at(targets[m]) : folded_at(targets[m], bounds);
      out[m] = std::clamp(sum / total_, 0.0, 1.0);
      if (!bounds.empty()) context.checkpoint();
    }
  });
}

}  // namespace itl::density
