#include "bandwidth/target_sample.hpp"

#include <cmath>

#include "engine/kernel_sum.hpp"
#include "stats/distinct_rows.hpp"
#include "stats/quantile.hpp"

namespace itl::bandwidth {
namespace {

// Up to three columns, the grid sums over all rows in linear time.
constexpr Index kMostUnsampledRows = 32768, kMostUnsampledDims = 3;
constexpr Index kLandmarks = 1024;  // The sources of the pilot density.

// Scales the sizes to chances that add up to `count`, where none is over 1.
Vector chances_for(Vector sizes, Index count) {
  double factor = count / total(sizes);
  for (Index certain = 0, before = -1; certain > before;) {
    before = std::exchange(certain, 0);
    double rest = 0;
    for (const double size : sizes) {
      certain += factor * size >= 1;
      rest += factor * size >= 1 ? 0 : size;
    }
    if (certain >= count || rest == 0) break;
    factor = (count - certain) / rest;
  }
  for (double& size : sizes) size = std::min(factor * size, 1.0);
  return sizes;
}

// At the share u of the order by `score`, the chances go as weight / sqrt(u (1 - u)).
TargetSample draw(const Columns& points, const Columns& weights, const Vector& score, Index count,
                  Context& context) {
  const Index n = points.rows();
  Vector masses(n, 1.0), sizes(n);
  if (weights.cols()) {
    const double largest = *std::max_element(weights.col(0), weights.col(0) + n);
    for (Index i = 0; i < n; ++i) masses[i] = std::max(weights(i, 0) / largest, 1e-100);
  }
  const auto order = stats::sort_rows(points.view(), score.data(), masses.data(), context).order;
  for (Index k = 0; k < n; ++k) sizes[k] = masses[order[k]] / std::sqrt((k + 0.5) * (n - k - 0.5));
  const Vector chances = chances_for(std::move(sizes), count);

  TargetSample sample;
  std::vector<Index> others;
  double reached = 0.5;
  for (Index k = 0; k < n; ++k) {
    reached += chances[k];
    (reached >= 1 ? sample.order : others).push_back(order[k]);
    if (reached < 1) continue;
    reached -= 1;
    sample.shares.push_back(masses[order[k]] / chances[k]);
    sample.chances.push_back(chances[k]);
  }
  sample.order.insert(sample.order.end(), others.begin(), others.end());
  sample.shares = scaled(sample.shares, 1 / total(sample.shares));
  return sample;
}

Vector squared_radii(const Columns& points, const engine::Width& width, Context& context) {
  const Index n = points.rows();
  Vector squares(n, 0.0);
  for (Index a = 0; a < points.cols(); ++a) {
    context.checkpoint();
    const Vector column(points.col(a), points.col(a) + n);
    // Midway between the two medians, so that a column's sign does not matter.
    const double centre =
        stats::median(column) / 2 + stats::median(column, {}, stats::Side::kUpper) / 2;
    for (Index i = 0; i < n; ++i) {
      const double z = (column[i] - centre) / width.diagonal(a);
      squares[i] += z * z;
    }
  }
  return squares;
}

}  // namespace

// From the differences between neighbours in the order, as is usual for a systematic sample.
double TargetSample::error(const double* values) const {
  double variance = 0;
  for (Index k = 0, last = -1; k < size(); ++k) {
    if (chances[k] == 1) continue;
    const double step = last < 0 ? 0 : shares[k] * (values[k] - values[last]);
    variance += (1 - chances[k]) * step * step / 2;
    last = k;
  }
  return std::sqrt(variance);
}

bool is_worth_sampling(Index rows, Index dims, const engine::SumOptions& options) {
  return rows > kMostUnsampledRows && dims > kMostUnsampledDims &&
         options.method != engine::Method::kExact && !options.remote;
}

TargetSample sample_targets(const Columns& points, const Columns& weights,
                            const engine::Width& width, Index count, Context& context) {
  const Index n = points.rows();
  const TargetSample landmarks =
      draw(points, weights, squared_radii(points, width, context), kLandmarks, context);
  // The width that suits so few sources.
  const double widening = std::pow(1.0 * n / landmarks.size(), 1.0 / (width.dims + 4));
  const Vector found = sums_over_first(
      points.gather(landmarks.order.data(), n), landmarks.size(), column_of(landmarks.shares),
      {width.shape, width.dims, scaled(width.values, widening)}, true, {}, context);
  Vector pilot(n);
  for (Index k = 0; k < n; ++k) pilot[landmarks.order[k]] = found[k];
  return draw(points, weights, pilot, count, context);
}

Vector sums_over_first(const Columns& points, Index count, Columns weights,
                       const engine::Width& width, bool log, const engine::SumOptions& options,
                       Context& context) {
  MatrixView first = points.view(), rest = points.view();
  first.rows = count, rest.rows -= count, rest.data += count;
  const engine::KernelSums kernels(first, std::move(weights), width);
  Vector sums(points.rows());
  kernels.sums(nullptr, true, log, options, sums.data(), context);
  kernels.sums(&rest, false, log, options, sums.data() + count, context);
  return sums;
}

}  // namespace itl::bandwidth
