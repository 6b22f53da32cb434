#include "regression/local/rows.hpp"

#include <cmath>

#include "infra/sampling.hpp"
#include "stats/copies.hpp"
#include "stats/quantile.hpp"
#include "stats/scale.hpp"

namespace itl::regression::local {
namespace {

constexpr Index kSampledRows = 2048;  // For medians.
// Squares of targets, and sums of those, stay finite.
constexpr double kFarthestTarget = 1e100;
// In typical observations: the most that one counts in choosing a fit, and in the fit itself, where
// the others would be lost in the sums' error beside a heavier one.
constexpr double kCappedWeight = 10, kHeaviest = 1e4;
// A long column is gathered into about this many sites.
constexpr Index kMostSites = 16384;

// The median by weight, so that a crowd of negligible rows does not make the others look heavy. The
// few heaviest count as the next one does, so that they do not make the others look light.
double typical_of(const Vector& singles) {
  constexpr Index kFewRows = 10;
  Vector capped = singles;
  const Index n = length(capped);
  const double most = stats::order_statistic(capped.data(), n, std::max(n - 1 - kFewRows, n / 2));
  for (Index i = 0; i < n; ++i) capped[i] = most > 0 ? std::min(singles[i] / most, 1.0) : 1;
  return stats::median(singles, capped, stats::Side::kLower);
}

void set_weights(Rows& rows, const Vector& draws) {
  rows.weights.resize(rows.count()), rows.capped.resize(rows.count());
  rows.singles.resize(rows.count());
  for (Index i = 0; i < rows.count(); ++i) rows.singles[i] = rows.merged.amounts.mass(i) / draws[i];
  const double typical =
      typical_of(sample_of(rows.count(), kSampledRows, [&](Index i) { return rows.singles[i]; }));
  for (Index i = 0; i < rows.count(); ++i) {
    rows.singles[i] = std::min(rows.singles[i] / std::max(typical, 1e-305), kHeaviest);
    rows.weights[i] = draws[i] * rows.singles[i];
    rows.capped[i] = draws[i] * std::min(rows.singles[i], kCappedWeight);
  }
}

// The median and the robust deviation.
std::pair<double, double> spread_of(const double* values, Index count) {
  const Vector sample = sample_of(count, kSampledRows, [&](Index i) { return values[i]; });
  const double centre = stats::median(sample);
  return {centre, stats::robust_deviation(sample, {}, centre)};
}

void standardise_targets(Rows& rows) {
  std::tie(rows.centre, rows.unit) = spread_of(rows.targets.data(), rows.count());
  for (double& target : rows.targets) target -= rows.centre;
  if (rows.unit == 0) rows.unit = largest_magnitude(rows.targets);
  if (rows.unit == 0) return;
  for (double& target : rows.targets) {
    target = std::clamp(target / rows.unit, -kFarthestTarget, kFarthestTarget);
  }
}

// Gives each row its site, and leaves one row of the table for each site.
void gather_sites(Rows& rows, bool grouped) {
  Columns& table = rows.table;
  const Index count = rows.count();
  const double* x = table.col(0);
  // In one column, a site takes in neighbours while it is short both in rows and in length.
  const Index most = grouped ? ceil_div(count, kMostSites) : 1;
  const double longest = (x[count - 1] - x[0]) / kSampledRows;
  const double equal_within = grouped ? kEqualWithin * spread_of(x, count).second : 0;
  rows.sites.resize(count), rows.is_tied.assign(count, false);
  Index sites = 0;
  for (Index begin = 0, end = 0; begin < count; begin = end, ++sites) {
    double weight = 0, offset = 0;
    for (; end < count; ++end) {
      bool is_equal = x[end] - x[begin] <= equal_within;
      for (Index c = 1; is_equal && c < table.cols(); ++c)
        is_equal = table(end, c) == table(begin, c);
      rows.is_tied[end] = end > begin && (most == 1 ? is_equal : x[end] == x[end - 1]);
      const bool has_room = end - begin < most && x[end] - x[begin] < longest;
      if (!(is_equal || has_room || rows.is_tied[end])) break;
      weight += rows.weights[end], offset += rows.weights[end] * (x[end] - x[begin]);
      rows.sites[end] = sites;
    }
    for (Index c = 0; c < table.cols(); ++c) table(sites, c) = table(begin, c);
    if (offset > 0) table(sites, 0) += offset / weight;
  }
  table.truncate(sites);
}

}  // namespace

Sites Rows::sum_by_site(const Vector& kept) const {
  const Vector zeros(table.rows(), 0.0);
  Sites sums{zeros, zeros, zeros, zeros, zeros};
  for (Index begin = 0, end = 0; begin < count(); begin = end) {
    const Index s = sites[begin];
    double weight = 0, sum = 0, single = 0, cap = 0, scatter = 0;
    for (; end < count() && sites[end] == s; ++end) {
      const double share = weights[end] * kept[end];
      weight += share, sum += share * targets[end], cap += capped[end] * kept[end];
      single += share * singles[end] * kept[end];
    }
    if (!(weight > 0)) continue;
    const double mean = sum / weight;
    for (Index i = begin; end - begin > 1 && i < end; ++i) {
      scatter += weights[i] * kept[i] * (targets[i] - mean) * (targets[i] - mean);
    }
    sums.weights[s] = weight, sums.means[s] = mean, sums.scatters[s] = scatter;
    sums.singles[s] = std::min(single / weight, weight), sums.caps[s] = cap / weight;
  }
  return sums;
}

Rows rows_of(const MatrixView& table, const double* targets, const double* weights, bool grouped,
             Context& context) {
  // Sorted by each column in turn, and then by the target.
  Columns keys(table.rows, table.cols + 1);
  for (Index c = 0; c < table.cols; ++c) {
    for (Index i = 0; i < table.rows; ++i) keys(i, c) = table(i, c);
  }
  std::copy_n(targets, table.rows, keys.col(table.cols));
  Rows rows;
  rows.merged = stats::merge_rows(keys.view(), nullptr, weights, context);
  stats::Amounts& amounts = rows.merged.amounts;
  amounts.divide_counts(amounts.common_factor());

  const std::vector<Index> firsts = rows.merged.firsts();
  rows.targets.resize(firsts.size()), rows.table = Columns(length(firsts), table.cols);
  for (Index i = 0; i < rows.count(); ++i) {
    rows.targets[i] = targets[firsts[i]];
    for (Index c = 0; c < table.cols; ++c) rows.table(i, c) = table(firsts[i], c);
  }
  context.checkpoint();
  set_weights(rows, stats::separate_draws(table, targets, firsts, amounts));
  standardise_targets(rows);
  gather_sites(rows, grouped);
  return rows;
}

}  // namespace itl::regression::local
