#include "stats/scale.hpp"

#include <algorithm>
#include <cmath>

#include "infra/sampling.hpp"
#include "infra/simd.hpp"
#include "stats/quantile.hpp"

namespace itl::stats {
namespace {

constexpr double kDeviationPerMedianDistance = 1.482602;
constexpr double kTrimmedBeyond = 4;  // Robust deviations.
constexpr Index kCentreRows = 31;

// Both are halved, so that no difference overflows.
std::pair<double, double> rough_centre_and_scale(const double* x, Index n) {
  const Vector sample = sample_of(n, kScaleRows, [=](Index i) { return 0.5 * x[i]; });
  const double centre = median(sample), deviation = robust_deviation(sample, {}, centre);
  double farthest = 0;
  for (Index i = 0; deviation == 0 && i < n; ++i) {
    farthest = std::max(farthest, std::abs(0.5 * x[i] - centre));
  }
  return {centre, deviation + farthest};
}

}  // namespace

Vector rough_centre(const Columns& points) {
  Vector centre(points.cols(), 0.0);
  for (Index a = 0; points.rows() > 0 && a < points.cols(); ++a) {
    centre[a] =
        median(sample_of(points.rows(), kCentreRows, [&](Index i) { return points(i, a); }));
  }
  return centre;
}

double robust_deviation(Vector values, Vector weights, double centre) {
  Index apart = 0;
  for (Index k = 0; k < length(values); ++k) {
    if (values[k] == centre) continue;
    if (!weights.empty()) weights[apart] = weights[k];
    values[apart++] = std::abs(values[k] - centre);
  }
  if (apart == 0) return 0;
  values.resize(apart);
  if (!weights.empty()) weights.resize(apart);
  // The upper median, so that of three values none is an outlier for being the farthest.
  const double distance = median(std::move(values), weights, Side::kUpper);
  return std::min(kDeviationPerMedianDistance * distance, 8e307);
}

void trimmed_deviations(const MatrixView& x, double* deviations, double* slopes) {
  const Columns columns(x);
  const Index n = x.rows;
  for (Index c = 0; c < x.cols; ++c) {
    const double* column = columns.col(c);
    const auto [centre, unit] = rough_centre_and_scale(column, n);
    const double inverse = unit > 1e-300 ? 1 / unit : 0;
    simd::Vec counts{}, sums{}, squares{};
    for (Index i = 0; i < n; i += simd::kLanes) {
      const simd::Vec z = (0.5 * simd::load(column + i) - centre) * inverse;
      const simd::Mask kept = (simd::abs(z) <= kTrimmedBeyond) & simd::first_lanes(n - i);
      counts += kept ? simd::broadcast(1) : simd::Vec{};
      sums += kept ? z : simd::Vec{};
      squares += kept ? z * z : simd::Vec{};
    }
    const double count = simd::sum(counts), mean = simd::sum(sums) / count;
    const double scatter = std::max(simd::sum(squares) - count * mean * mean, 0.0);
    deviations[c] = std::min(2 * std::sqrt(scatter / std::max(count - 1, 1.0)) * unit, 1e298);
    const double rate = scatter > 0 ? 0.5 * inverse / scatter : 0;
    for (Index i = 0; slopes && i < n; ++i) {
      const double z = (0.5 * column[i] - centre) * inverse;
      slopes[i * x.cols + c] = std::abs(z) <= kTrimmedBeyond ? (z - mean) * rate : 0;
    }
  }
}

}  // namespace itl::stats
