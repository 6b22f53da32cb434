#include "bandwidth/guards/ties.hpp"

#include <cmath>
#include <numeric>

#include "stats/copies.hpp"
#include "stats/distinct_rows.hpp"
#include "stats/tuning.hpp"

namespace itl::bandwidth {
namespace {

using stats::Amounts, stats::pairs_in, stats::Recording;

double sum_of(const Buffer<double>& values) { return std::reduce(values.begin(), values.end()); }

void merge_equal_rows(Columns& points, Amounts& amounts, Context& context) {
  stats::MergedRows merged = stats::merge_rows(points.view(), amounts, context);
  amounts = std::move(merged.amounts);
  points = points.gather(merged.firsts().data(), merged.distinct());
}

void report(const Recording& column, DistinctRows& rows) {
  ColumnTies& ties = rows.columns.emplace_back();
  ties.rounding = column.rounding;
  for (const auto& atom : column.atoms) ties.atoms.push_back(column.values[atom.position]);
  const Amounts& amounts = column.amounts;
  rows.bulks.push_back(
      stats::bulk_of(column.values, amounts.masses.empty() ? amounts.counts : amounts.masses));
}

// Cuts down the rows that are an atom in every column, and returns each row's twins by chance.
Buffer<double> read_rows(const Columns& points, const std::vector<Recording>& columns,
                         Amounts& amounts, Context& context) {
  const Index d = points.cols();
  const auto cells = [](const Recording& column) {
    return column.is_rounded() ? column.size() : 0;
  };
  const Index finest = std::max_element(columns.begin(), columns.end(),
                                        [&](auto& a, auto& b) { return cells(a) < cells(b); }) -
                       columns.begin();
  bool heaped = false;
  for (const Recording& column : columns) heaped |= column.is_heaped();
  std::vector<Index> rows;
  for (Index i = 0; i < points.rows(); ++i) {
    if (i % 65536 == 0) context.checkpoint();
    bool atom = true, recorded = true;
    double kept = 0;
    for (Index a = 0; a < d && (atom || recorded); ++a) {
      const Recording& column = columns[a];
      const Index k = column.find(points(i, a));
      atom &= column.is_atom(k);
      recorded &= column.is_rounded() || (a != finest && column.is_atom(k));
      if (!column.kept.empty()) kept = std::max(kept, column.kept[k]);
    }
    if (atom && kept > 0) amounts.cut(i, std::max(1.0, kept * amounts.counts[i]));
    if (recorded) rows.push_back(i);
  }
  // Sorted with the finest column last, the rows run along lines of its cells.
  Columns lines = points.gather(rows.data(), length(rows));
  if (finest + 1 < d)
    std::swap_ranges(lines.col(finest), lines.col(finest) + lines.rows(), lines.col(d - 1));
  const std::vector<Index> order = stats::sort_rows(lines.view(), nullptr, nullptr, context).order;
  const auto distance = [&](Index k) {
    for (Index a = 0; a + 1 < d; ++a) {
      if (lines(order[k], a) != lines(order[k - 1], a)) return kInfinity;
    }
    return (lines(order[k], d - 1) - lines(order[k - 1], d - 1)) / columns[finest].cell;
  };
  std::vector<Index> in_lines = order;
  for (Index& place : in_lines) place = rows[place];
  return stats::chance_twins(in_lines, amounts.counts, distance, heaped);
}

// Fills in the weights, the twins and what is counted from them.
void weigh(const Amounts& amounts, const Buffer<double>& twins, DistinctRows& rows) {
  const Index n = rows.points.rows();
  rows.independent = rows.separate = n;
  if (amounts.masses.empty()) rows.counted = amounts.counts.empty() ? n : sum_of(amounts.counts);
  if (amounts.masses.empty() && rows.counted == n) return;
  rows.weights = Columns(n, 1);
  if (sum_of(twins) > 0) rows.twins = Columns(n, 1);
  double total = 0, squares = 0, single_squares = 0;
  for (Index i = 0; i < n; ++i) {
    const double mass = rows.weights(i, 0) = amounts.mass(i);
    const double share = rows.twins.cols() ? twins[i] / amounts.count(i) : 0;
    if (rows.twins.cols()) {
      rows.twins(i, 0) = share;
      rows.separate += std::min(twins[i], amounts.count(i) - 1);
    }
    single_squares += mass * mass / amounts.count(i);
    total += mass;
    squares += mass * mass * (1 - share);
  }
  rows.independent = std::max(2.0, total * total / std::max(squares, single_squares));
}

DistinctRows rows_of(const Recording& column) {
  DistinctRows rows;
  rows.points = column_of(column.values);
  report(column, rows);
  Buffer<double> all_by_chance = column.is_barely_tied ? column.amounts.counts : Buffer<double>();
  for (double& twins : all_by_chance) --twins;
  weigh(column.amounts, column.is_barely_tied ? all_by_chance : column.twins, rows);
  return rows;
}

}  // namespace

DistinctRows resolve_ties(Columns points, const Columns& weights,
                          const std::vector<std::optional<double>>& resolutions, Context& context) {
  const Index n = points.rows(), d = points.cols();
  Amounts amounts = stats::amounts_of(weights.col(0), weights.rows());
  const double observations = amounts.counts.empty() ? n : sum_of(amounts.counts);
  std::vector<stats::ValueCounts> values(d);
  const double cycles = 100.0 * n * d;
  context.parallel_for(d, cycles, [&](Index a, int) {
    Context alone(1, [&](double) { context.checkpoint(); });  // Loops do not nest.
    values[a] = stats::count_values(points.col(a), n, amounts, alone);
  });
  const bool may_tie =
      std::all_of(values.begin(), values.end(), [&](auto& column) { return column.size() < n; });
  // Counts put the rows in the order that repeating them would.
  if (d > 1 && (may_tie || !amounts.counts.empty())) merge_equal_rows(points, amounts, context);

  const double factor = (d == 1 ? values[0].amounts : amounts).common_factor();
  amounts.divide_counts(factor);
  std::vector<Recording> columns(d);
  context.parallel_for(d, may_tie ? cycles : 0, [&](Index a, int) {
    values[a].amounts.divide_counts(factor);
    columns[a] = stats::read_recording(std::move(values[a]),
                                       resolutions.empty() ? std::nullopt : resolutions[a]);
  });

  DistinctRows rows;
  // A column whose rows all count is the same criterion as it stands, and needs no weights.
  if (d == 1 && (weights.cols() || factor > 1 || !columns[0].is_barely_tied)) {
    rows = rows_of(columns[0]);
  } else {
    const double tied_pairs = pairs_in(amounts.counts);
    const Buffer<double> twins =
        tied_pairs > 0 ? read_rows(points, columns, amounts, context) : Buffer<double>();
    const double row_pairs =
        tied_pairs + pairs_in(amounts.counts, twins) - pairs_in(amounts.counts);
    for (const Recording& column : columns) {
      report(column, rows);
      const double shared = (column.unexplained_pairs - row_pairs) * factor / observations;
      if (exceeds(shared, stats::kSharedValues) && column.size() > 1)
        rows.columns.back().alone.push_back(rows_of(column));
    }
    rows.points = std::move(points);
    weigh(amounts, twins, rows);
  }
  rows.counted *= factor;
  rows.copies = std::max(std::rint(observations - rows.separate), 0.0);
  return rows;
}

}  // namespace itl::bandwidth
