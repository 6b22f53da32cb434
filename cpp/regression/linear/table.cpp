#include "regression/linear/table.hpp"

#include <cmath>

#include "infra/sampling.hpp"
#include "stats/copies.hpp"
#include "stats/distinct_rows.hpp"
#include "stats/quantile.hpp"
#include "stats/scale.hpp"

namespace itl::regression::linear {
namespace {

constexpr double kHeaviestCount = 4;  // The cap on an observation's weight, in mean weights.
constexpr Index kSampleRows = 2000, kSampleRowsPerColumn = 10;

// Scales the masses to add up to (Σ m)² / Σ (m² / draws).
Vector at_effective_size(const Vector& masses, const Vector& draws) {
  double squares = 0;
  for (Index i = 0; i < length(masses); ++i) squares += masses[i] * masses[i] / draws[i];
  return scaled(masses, total(masses) / squares);
}

// The targets ascend.
double chance_of_tie(const Vector& y, const Vector& counts, const Vector& draws) {
  double pairs = 0, before = 0;
  for (Index i = 0; i < length(y); ++i) {
    if (i > 0 && y[i] != y[i - 1]) before = 0;
    pairs += counts[i] * (2 * before + counts[i] * (1 - 1 / draws[i]));
    before += counts[i];
  }
  return pairs / std::pow(total(counts), 2);
}

}  // namespace

Vector Rows::residuals(const Vector& coefficients, Context& context) const {
  Vector result = times(x, coefficients, context);
  for (Index i = 0; i < length(y); ++i) result[i] = bounded(y[i] - result[i]);
  return result;
}

Table::Table(const MatrixView& inputs, const double* targets, const double* user_weights,
             bool intercept, Context& context) {
  const stats::MergedRows merged = stats::merge_rows(inputs, targets, user_weights, context);
  positions = merged.firsts();
  draws = stats::separate_draws(inputs, targets, positions, merged.amounts);
  const Index n = length(positions), d = inputs.cols;
  for (Index i = 0; i < n; ++i) {
    weights.push_back(merged.amounts.mass(i));
    y.push_back(0.5 * targets[positions[i]]);
  }
  counts = weights = at_effective_size(weights, draws);
  const double cap = kHeaviestCount * total(weights) / total(draws);
  for (Index i = 0; i < n; ++i) counts[i] = std::min(counts[i], cap * draws[i]);
  counts = at_effective_size(counts, draws);
  resolution = std::max(chance_of_tie(y, counts, draws), kLeastScale);

  const std::vector<Index> picks = even_picks(counts, stats::kScaleRows);
  const double median = y[picks[length(picks) / 2]];
  target_centre = intercept ? median : 0;
  unit = stats::robust_deviation(gathered(y, picks), {}, median);
  if (unit == 0) unit = std::max(y.back() - y.front(), std::abs(median - target_centre));
  if (!(unit > 0 && unit < kInfinity)) unit = unit > 0 ? largest_magnitude(y) : 0.5;
  for (double& target : y) target = bounded((target - target_centre) / unit);

  for (Index c = 0; c < d; ++c) {
    Vector values;
    for (const Index i : picks) values.push_back(0.5 * inputs(positions[i], c));
    centres.push_back(intercept ? stats::median(std::move(values)) : 0);
  }
  x = Columns(n, d + intercept);
  for_each_band(x, 5, context, [&](Index, Index begin, Index count) {
    for (Index c = 0; c < d; ++c) {
      for (Index i = begin; i < begin + count; ++i) {
        x(i, c) = 0.5 * inputs(positions[i], c) - centres[c];
      }
    }
    if (intercept) std::fill_n(x.col(d) + begin, count, 1.0);
  });
}

Rows sample_of(const Table& table, const Vector& leverages) {
  const Index p = table.x.cols(), size = std::max(kSampleRows, kSampleRowsPerColumn * p);
  if (table.x.rows() <= size) return table;
  // Rows of over twice the mean leverage are drawn in proportion to it.
  Vector odds = table.counts;
  const double observations = total(odds), usual = (2 * p + 4) / observations;
  for (Index i = 0; i < length(odds); ++i) odds[i] = std::max(odds[i], leverages[i] / usual);
  std::vector<Index> rows;
  Vector counts;
  for (const Index i : even_picks(odds, size)) {
    if (rows.empty() || rows.back() != i) rows.push_back(i), counts.push_back(0);
    counts.back() += std::min(observations / size, 1.0);
  }
  return {table.x.gather(rows.data(), length(rows)), gathered(table.y, rows), std::move(counts)};
}

}  // namespace itl::regression::linear
