#include "measures/spread.hpp"

#include <algorithm>
#include <cmath>

#include "engine/sampling.hpp"
#include "infra/buffer.hpp"
#include "infra/simd.hpp"

namespace itl {
namespace {

constexpr Index kSampleRows = 127;     // The medians only place the cut, so rough ones serve.
constexpr double kCut = 4 * 1.482602;  // In median absolute deviations.

double median_of(double* values, Index count) {
  std::nth_element(values, values + (count - 1) / 2, values + count);
  return values[(count - 1) / 2];
}

// The median, and the median distance from it of the values that differ from it. Both are halved,
// so that no difference overflows.
std::pair<double, double> rough_scale(const double* x, Index n) {
  double sample[kSampleRows] = {};
  const Index count = std::min(n, kSampleRows);
  for (Index k = 0; k < count; ++k) sample[k] = 0.5 * x[count < n ? scattered(k, n) : k];
  const double centre = median_of(sample, count);
  Index distinct = 0;
  for (Index k = 0; k < count; ++k) {
    if (sample[k] != centre) sample[distinct++] = std::abs(sample[k] - centre);
  }
  // The upper median, so that of three values none is cut for being the farthest.
  std::nth_element(sample, sample + distinct / 2, sample + distinct);
  double unit = distinct ? sample[distinct / 2] : 0;
  for (Index i = 0; !distinct && i < n; ++i) unit = std::max(unit, std::abs(0.5 * x[i] - centre));
  return {centre, unit};
}

}  // namespace

void trimmed_deviations(const MatrixView& x, double* deviations, double* slopes) {
  const Columns columns(x);
  const Index n = x.rows;
  for (Index c = 0; c < x.cols; ++c) {
    const double* column = columns.col(c);
    const auto [centre, unit] = rough_scale(column, n);
    const double inverse = unit > 1e-300 ? 1 / unit : 0;
    simd::Vec counts{}, sums{}, squares{};
    for (Index i = 0; i < n; i += simd::kLanes) {
      const simd::Vec z = (0.5 * simd::load(column + i) - centre) * inverse;
      const simd::Mask kept = (simd::abs(z) <= kCut) & simd::first_lanes(n - i);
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
      slopes[i * x.cols + c] = std::abs(z) <= kCut ? (z - mean) * rate : 0;
    }
  }
}

}  // namespace itl
