#include "regression/local/rows.hpp"

#include <cmath>
#include <unordered_map>

#include "infra/sampling.hpp"
#include "regression/local/tuning.hpp"
#include "stats/counts.hpp"
#include "stats/quantile.hpp"
#include "stats/scale.hpp"

namespace itl::regression::local {
namespace {

// Squares of targets, and sums of those, stay finite.
constexpr double kFarthestTarget = 1e100;
// Where the target depends on the place, chance ties exceed those expected of independent columns.
constexpr double kChanceAllowance = 10;
// In typical observations. Beside a heavier one, the others would be lost in the sums' error.
constexpr double kHeaviest = 1e4;
constexpr Index kFewRows = 10;
// A long column is gathered into about this many sites.
constexpr Index kMostSites = 16384;

// By each column in turn, and then by the target.
stats::SortedRows in_order(const MatrixView& table, const double* targets, const double* weights,
                           Context& context) {
  Columns keys(table.rows, table.cols + 1);
  for (Index c = 0; c < table.cols; ++c) {
    for (Index i = 0; i < table.rows; ++i) keys(i, c) = table(i, c);
  }
  std::copy_n(targets, table.rows, keys.col(table.cols));
  return stats::sort_rows(keys.view(), nullptr, weights, context);
}

stats::Amounts amounts_by_run(const stats::SortedRows& sorted, const double* weights) {
  const stats::Amounts each = stats::amounts_at(weights, sorted.order);
  stats::Amounts runs;
  runs.counts.reserve(sorted.distinct());
  for (Index run = 0; run < sorted.distinct(); ++run) {
    runs.append(each, sorted.starts[run], sorted.starts[run + 1]);
  }
  runs.divide_counts(runs.common_factor());
  return runs;
}

// Equal rows are copies of one observation, except as far as chance explains them: where a place
// has several targets, and this target is common elsewhere, as with counts or ratings.
Vector observations_in(const Rows& rows, const Buffer<double>& counts) {
  Vector observations(rows.count(), 1.0);
  const double all = std::accumulate(counts.begin(), counts.end(), 0.0);
  if (all == rows.count() || length(rows.starts) > rows.count()) return observations;
  std::unordered_map<double, double> of_target;
  for (Index i = 0; i < rows.count(); ++i) {
    if (counts[i] > 1) of_target[rows.targets[i]] = 0;
  }
  for (Index i = 0; i < rows.count(); ++i) {
    const auto found = of_target.find(rows.targets[i]);
    if (found != of_target.end()) found->second += counts[i];
  }
  for (Index s = 0; s + 1 < length(rows.starts); ++s) {
    const Index begin = rows.starts[s], end = rows.starts[s + 1];
    const double here = std::accumulate(&counts[begin], &counts[begin] + (end - begin), 0.0);
    for (Index i = begin; end - begin > 1 && i < end; ++i) {
      if (counts[i] == 1) continue;
      const double expected = here * (of_target[rows.targets[i]] - counts[i]) / (all - counts[i]);
      observations[i] = std::min(counts[i], 1 + kChanceAllowance * expected);
    }
  }
  return observations;
}

// The median by weight, so that a crowd of negligible rows does not make the others look heavy. The
// few heaviest count as the next one does, so that they do not make the others look light.
double typical_of(const Vector& singles) {
  Vector says = singles;
  const Index n = length(says);
  const double most = stats::order_statistic(says.data(), n, std::max(n - 1 - kFewRows, n / 2));
  for (Index i = 0; i < n; ++i) says[i] = most > 0 ? std::min(singles[i] / most, 1.0) : 1;
  return stats::median(singles, says, stats::Side::kLower);
}

void set_weights(Rows& rows, const stats::Amounts& amounts) {
  rows.singles = observations_in(rows, amounts.counts);
  rows.weights.resize(rows.count());
  for (Index i = 0; i < rows.count(); ++i) {
    rows.weights[i] = amounts.mass(i);
    rows.singles[i] = rows.weights[i] / rows.singles[i];
  }
  const double typical =
      typical_of(sample_of(rows.count(), kSampledRows, [&](Index i) { return rows.singles[i]; }));
  for (Index i = 0; i < rows.count(); ++i) {
    const double factor = 1 / std::max({typical, rows.singles[i] / kHeaviest, 1e-305});
    rows.weights[i] *= factor, rows.singles[i] *= factor;
  }
}

void standardise_targets(Rows& rows) {
  const Vector sample =
      sample_of(rows.count(), kSampledRows, [&](Index i) { return rows.targets[i]; });
  rows.centre = stats::median(sample);
  for (double& target : rows.targets) target -= rows.centre;
  rows.unit = stats::robust_deviation(sample, {}, rows.centre);
  if (!(rows.unit > 0 && rows.unit < kInfinity)) rows.unit = largest_magnitude(rows.targets);
  if (rows.unit == 0) return;
  for (double& target : rows.targets) {
    target = std::clamp(target / rows.unit, -kFarthestTarget, kFarthestTarget);
  }
}

// Merges neighbouring sites, each group short both in rows and in length, at its mean place.
void group_neighbours(Rows& rows, Columns& table) {
  const Index sites = table.rows(), most = ceil_div(rows.count(), kMostSites);
  double* x = table.col(0);
  const double longest = (x[sites - 1] - x[0]) / kSampledRows;
  Index groups = 0;
  for (Index begin = 0, end = 0; begin < sites; begin = end) {
    double weight = 0, offset = 0;
    do {
      for (Index i = rows.starts[end]; i < rows.starts[end + 1]; ++i) {
        weight += rows.weights[i];
        offset += rows.weights[i] * (x[end] - x[begin]);
      }
      // The ends stay alone, so that the sites span the data.
    } while (++end < sites - 1 && begin > 0 && rows.starts[end + 1] - rows.starts[begin] <= most &&
             x[end] - x[begin] < longest);
    x[groups] = x[begin] + (weight > 0 ? offset / weight : 0);
    rows.starts[groups++] = rows.starts[begin];
  }
  rows.starts.resize(groups);
  rows.starts.push_back(rows.count());
  table.truncate(groups);
}

Extent extent_of(const double* column, Index count, Context& context) {
  Vector values(column, column + count);
  if (!std::is_sorted(values.begin(), values.end())) context.sort(values);
  const double range = values.back() - values.front();
  if (range == 0) return {};
  Vector gaps;
  for (Index i = 1; i < count; ++i) {
    if (values[i] > values[i - 1]) gaps.push_back(values[i] - values[i - 1]);
  }
  const double least = 1e-15 * range, middle = values[count / 2];
  const double deviation = stats::robust_deviation(std::move(values), {}, middle);
  return {range, std::max(deviation, least), std::max(stats::median(std::move(gaps)), least)};
}

}  // namespace

double Sites::deviation() const {
  const double mean = dot(weights, means) / total(weights);
  double squares = 0;
  for (Index s = 0; s < count(); ++s) {
    squares +=
        say_of(singles[s]) * (weights[s] * (means[s] - mean) * (means[s] - mean) + scatters[s]);
  }
  return std::sqrt(squares / total_say());
}

Sites Rows::sites(const Vector& values, const Vector& kept) const {
  const Vector zeros(places.rows(), 0.0);
  Sites sites{places, zeros, zeros, zeros, zeros};
  for (Index s = 0; s < places.rows(); ++s) {
    double weight = 0, sum = 0, single = 0, scatter = 0;
    for (Index i = starts[s]; i < starts[s + 1]; ++i) {
      const double share = weights[i] * kept[i];
      weight += share, sum += share * values[i], single += share * singles[i] * kept[i];
    }
    if (!(weight > 0)) continue;
    const double mean = sum / weight;
    for (Index i = starts[s]; i < starts[s + 1]; ++i) {
      scatter += weights[i] * kept[i] * (values[i] - mean) * (values[i] - mean);
    }
    const bool alone = starts[s + 1] == starts[s] + 1;
    sites.weights[s] = weight, sites.means[s] = mean, sites.scatters[s] = alone ? 0 : scatter;
    sites.singles[s] =
        alone ? singles[starts[s]] * kept[starts[s]] : std::min(single / weight, weight);
  }
  return sites;
}

Rows rows_of(const MatrixView& table, const double* targets, const double* weights,
             const Layout& layout, bool grouped, Context& context) {
  Rows rows;
  rows.sorted = in_order(table, targets, weights, context);
  const Index count = rows.sorted.distinct();
  rows.targets.resize(count);
  Columns distinct(count, table.cols);
  for (Index i = 0; i < count; ++i) {
    const Index row = rows.sorted.first_of(i);
    rows.targets[i] = targets[row];
    for (Index c = 0; c < table.cols; ++c) distinct(i, c) = table(row, c);
  }
  rows.starts.reserve(count + 1);
  for (Index i = 0; i < count; ++i) {
    const Index next = length(rows.starts);
    bool moved = i == 0;
    for (Index c = 0; !moved && c < table.cols; ++c)
      moved = distinct(i, c) != distinct(next - 1, c);
    if (!moved) continue;
    for (Index c = 0; c < table.cols; ++c) distinct(next, c) = distinct(i, c);
    rows.starts.push_back(i);
  }
  distinct.truncate(length(rows.starts));
  rows.starts.push_back(count);
  context.checkpoint();

  set_weights(rows, amounts_by_run(rows.sorted, weights));
  standardise_targets(rows);
  if (grouped && distinct.rows() > kMostSites) group_neighbours(rows, distinct);
  rows.places = layout.places_of(distinct.view());
  for (Index c = 0; c < table.cols; ++c) {
    rows.extents.push_back(
        layout.is_numeric(c) ? extent_of(distinct.col(c), distinct.rows(), context) : Extent{});
    const Index first = length(rows.levels);
    for (Index s = 0; !layout.is_numeric(c) && s < distinct.rows(); ++s) {
      const Index level = first + std::max<Index>(static_cast<Index>(distinct(s, c)), 0);
      if (level >= length(rows.levels)) rows.levels.resize(level + 1);
      rows.levels[level].push_back(s);
    }
  }
  return rows;
}

}  // namespace itl::regression::local
