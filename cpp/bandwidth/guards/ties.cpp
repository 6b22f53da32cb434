#include "bandwidth/guards/ties.hpp"

#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>

#include "stats/distinct_rows.hpp"
#include "stats/recording/copies.hpp"
#include "stats/recording/marginal.hpp"

namespace itl::bandwidth {
namespace {

using stats::Amounts, stats::Atom, stats::credit_twins, stats::Marginal;

double sum_of(const Buffer<double>& values) { return std::reduce(values.begin(), values.end()); }

// The ordered pairs of observations that tie.
double pairs_in(const Buffer<double>& counts) {
  return std::transform_reduce(counts.begin(), counts.end(), 0.0, std::plus<>(),
                               [](double count) { return count * (count - 1); });
}

// Sorts some rows by their other columns, then by the column `last`.
void sort_into_lines(std::vector<Index>& rows, const Columns& points, Index last,
                     Context& context) {
  Columns table = points.gather(rows.data(), length(rows));
  for (Index a = last; a + 1 < table.cols(); ++a) {
    std::swap_ranges(table.col(a), table.col(a) + table.rows(), table.col(a + 1));
  }
  std::vector<Index> order = stats::sort_rows(table.view(), nullptr, nullptr, context).order;
  for (Index& place : order) place = rows[place];
  rows = std::move(order);
}

bool same_but_for(const Columns& points, Index i, Index j, Index skipped) {
  for (Index a = 0; a < points.cols(); ++a) {
    if (a != skipped && points(i, a) != points(j, a)) return false;
  }
  return true;
}

void merge_equal_rows(Columns& points, Amounts& amounts, Context& context) {
  const auto sorted = stats::sort_rows(points.view(), nullptr, nullptr, context);
  const Amounts in_order = amounts.in_order(sorted.order);
  Amounts totals;
  for (Index run = 0; run < sorted.distinct(); ++run) {
    totals.append(in_order, sorted.starts[run], sorted.starts[run + 1]);
  }
  context.checkpoint();
  const std::vector<Index> firsts = sorted.firsts();
  points = points.gather(firsts.data(), length(firsts));
  amounts = std::move(totals);
}

double common_factor(const Buffer<double>& counts) {
  std::int64_t factor = 0;
  for (Index i = 0; factor != 1 && i < length(counts); ++i) {
    factor = counts[i] < 9e15 ? std::gcd(factor, static_cast<std::int64_t>(counts[i])) : 1;
  }
  return std::max<double>(factor, 1);
}

// One column with its atoms cut down, and with the twins that its values have by chance.
struct Column : Marginal {
  stats::Recording recording;
  Buffer<double> kept;  // The share of each value's count that is no atom's excess, or empty.
  Buffer<double> twins;
  double unexplained_pairs = 0;
  bool all_by_chance = false;  // Set in place of the twins.

  explicit Column(Marginal marginal = {}) : Marginal(std::move(marginal)) {}

  bool is_rounded() const { return !recording.cells.empty(); }
  bool on_lattice(Index k) const { return is_rounded() && !std::isnan(recording.cells[k]); }
  bool is_atom(Index k) const { return values.size() == 1 || (!kept.empty() && kept[k] < 1); }
  // Heaps vary far more than Poisson's counts do, with no copies.
  bool is_heaped() const { return recording.lattices.size() > 1; }

  // With `may_skim`, the cells of the values are not needed.
  void read(bool may_skim) {
    if (amounts.counts.empty() || (may_skim && skim())) return;
    Tally tally{std::move(values), std::move(amounts.counts)};
    recording = read_recording(tally);
    values = std::move(tally.values);
    amounts.counts = std::move(tally.counts);
    unexplained_pairs = pairs_in(amounts.counts);
    if (!recording.atoms.empty()) kept.assign(values.size(), 1.0);
    for (const Atom& atom : recording.atoms) {
      kept[atom.position] = atom.usual / amounts.counts[atom.position];
      amounts.cut(atom.position, atom.usual);
    }
    if (!is_rounded()) return;
    std::vector<Index> rows;
    for (Index k = 0; k < length(values); ++k) {
      if (on_lattice(k)) rows.push_back(k);
    }
    const auto distance = [&](Index k) {
      return recording.cells[rows[k]] - recording.cells[rows[k - 1]];
    };
    twins.assign(values.size(), 0.0);
    credit_twins(rows, amounts.counts, distance, is_heaped(), twins);
    for (const Index k : rows) unexplained_pairs -= amounts.counts[k] * twins[k];
  }

  // Settles the cases that need no close reading: ties too few to matter, and long columns whose
  // ties are all by chance, or all copies, in a stretch that is like the whole.
  bool skim() {
    constexpr Index kStretch = 1024;
    constexpr double kNegligible = 0.02;  // Twins per row.
    const Buffer<double>& counts = amounts.counts;
    const auto tie_rate = [](const Buffer<double>& x) { return pairs_in(x) / sum_of(x); };
    const auto most = [](const Buffer<double>& x) { return *std::max_element(x.begin(), x.end()); };
    if (const double rate = tie_rate(counts); rate >= kNegligible) {
      if (length(values) < 3 * kStretch) return false;
      const Index begin = length(values) / 3, end = begin + kStretch;
      Column part({{&values[begin], &values[end]}, {{&counts[begin], &counts[end]}, {}}});
      const double part_rate = tie_rate(part.amounts.counts);
      if (rate > 2 * part_rate + 0.02 || most(counts) > 3 * most(part.amounts.counts) + 3)
        return false;
      part.read(false);
      if (part.is_heaped() || !part.kept.empty()) return false;
      if (!part.is_rounded()) {
        unexplained_pairs = pairs_in(counts);
        return true;
      }
      if (part.unexplained_pairs != 0 || part.recording.lattices[0].share < 0.95) return false;
      recording.lattices = part.recording.lattices;
    }
    return all_by_chance = true;
  }
};

// Cuts down the rows that are an atom in every column, and returns each row's twins by chance.
Buffer<double> read_rows(const Columns& points, const std::vector<Column>& columns,
                         Amounts& amounts, Context& context) {
  const Index d = points.cols();
  Index finest = -1;
  bool heaped = false;
  for (Index a = 0; a < d; ++a) {
    if (!columns[a].is_rounded() && columns[a].kept.empty() && columns[a].values.size() > 1) {
      return {};
    }
    heaped |= columns[a].is_heaped();
    if (columns[a].is_rounded() &&
        (finest < 0 || columns[a].values.size() > columns[finest].values.size())) {
      finest = a;
    }
  }
  std::vector<Index> rows;
  Buffer<double> cells(points.rows());
  for (Index i = 0; i < points.rows(); ++i) {
    if (i % 65536 == 0) context.checkpoint();
    bool atom = true, recorded = finest >= 0;
    double kept = 0;
    for (Index a = 0; a < d; ++a) {
      const Column& column = columns[a];
      const Index k = column.find(points(i, a));
      atom &= column.is_atom(k);
      recorded &= column.on_lattice(k) || (a != finest && column.is_atom(k));
      if (!column.kept.empty()) kept = std::max(kept, column.kept[k]);
      if (a == finest) cells[i] = column.recording.cells[k];
    }
    if (atom && kept > 0) amounts.cut(i, std::max(1.0, kept * amounts.counts[i]));
    if (recorded) rows.push_back(i);
  }
  if (rows.empty()) return {};
  sort_into_lines(rows, points, finest, context);
  const auto distance = [&](Index k) {
    const Index i = rows[k - 1], j = rows[k];
    return same_but_for(points, i, j, finest) ? cells[j] - cells[i] : kInfinity;
  };
  Buffer<double> twins(points.rows(), 0.0);
  credit_twins(rows, amounts.counts, distance, heaped, twins);
  return twins;
}

ColumnFacts facts_of(const Column& column) {
  const Amounts& amounts = column.amounts;
  const Buffer<double>& masses = amounts.masses.empty() ? amounts.counts : amounts.masses;
  ColumnFacts facts{column.recording.lattices, {}, stats::bulk_of(column.values, masses), {}};
  for (const Atom& atom : column.recording.atoms) {
    facts.atoms.push_back(column.values[atom.position]);
  }
  std::sort(facts.atoms.begin(), facts.atoms.end());
  return facts;
}

// Fills in the weights, the twins and what is counted from them.
void weigh(const Amounts& amounts, const Buffer<double>& twins, double factor, DistinctRows& rows) {
  const Index n = rows.points.rows();
  rows.independent = n;
  if (amounts.masses.empty()) {
    rows.counted = factor * (amounts.counts.empty() ? n : sum_of(amounts.counts));
  }
  rows.copies = rows.observations - n;
  const bool single = std::all_of(amounts.counts.begin(), amounts.counts.end(),
                                  [](double count) { return count == 1; });
  if (single && amounts.masses.empty()) return;
  rows.weights = Columns(n, 1);
  if (sum_of(twins) > 0) rows.twins = Columns(n, 1);
  double total = 0, squares = 0, single_squares = 0;
  for (Index i = 0; i < n; ++i) {
    const double mass = rows.weights(i, 0) = amounts.mass(i);
    const double share = rows.twins.cols() ? twins[i] / amounts.count(i) : 0;
    if (rows.twins.cols()) {
      rows.twins(i, 0) = share;
      rows.copies -= std::min(twins[i], amounts.count(i) - 1);
    }
    single_squares += mass * mass / amounts.count(i);
    total += mass;
    squares += mass * mass * (1 - share);
  }
  rows.independent = std::max(2.0, total * total / std::max(squares, single_squares));
  rows.copies = std::max(std::rint(rows.copies), 0.0);
}

}  // namespace

DistinctRows resolve_ties(Columns points, Columns weights, Context& context) {
  // Layers matter from about this many mates per row that are neither copies nor chance.
  constexpr double kLayerMates = 0.3;
  const Index n = points.rows(), d = points.cols();
  const bool weighted = weights.cols() > 0;
  Amounts amounts = stats::amounts_of(weights.col(0), weights.rows());
  weights = {};
  DistinctRows rows;
  rows.observations = amounts.counts.empty() ? n : sum_of(amounts.counts);
  std::vector<Column> columns(d);
  const double cycles = 100.0 * n * d;
  context.parallel_for(d, cycles, [&](Index a, int) {
    columns[a] = Column(marginal_of(points.col(a), n, amounts, context));
  });
  const bool may_tie = std::all_of(columns.begin(), columns.end(),
                                   [&](const Column& column) { return length(column.values) < n; });
  if (d > 1 && may_tie) merge_equal_rows(points, amounts, context);

  const double factor = common_factor((d == 1 ? columns[0].amounts : amounts).counts);
  amounts.divide_counts(factor);
  double row_pairs = pairs_in(amounts.counts);
  context.parallel_for(d, may_tie ? cycles : 0, [&](Index a, int) {
    columns[a].amounts.divide_counts(factor);
    columns[a].read(d == 1 || row_pairs == 0);
  });
  for (const Column& column : columns) rows.columns.push_back(facts_of(column));

  Buffer<double> twins;
  if (d == 1) {
    Column& column = columns[0];
    // Rows that all count are the same criterion as they stand, and need no weights.
    if (weighted || (may_tie && !(column.all_by_chance && factor == 1))) {
      std::copy(column.values.begin(), column.values.end(), points.col(0));
      points.truncate(length(column.values));
      amounts = std::move(column.amounts);
      twins = column.all_by_chance ? amounts.counts : std::move(column.twins);
      for (Index i = 0; column.all_by_chance && i < length(twins); ++i) twins[i] -= 1;
    }
  } else {
    if (row_pairs > 0) twins = read_rows(points, columns, amounts, context);
    for (Index i = 0; i < length(twins); ++i) row_pairs -= amounts.counts[i] * twins[i];
    for (Index a = 0; a < d; ++a) {
      const double mates = (columns[a].unexplained_pairs - row_pairs) * factor / rows.observations;
      if (mates < kLayerMates || length(columns[a].values) < 2) continue;
      for (double& count : columns[a].amounts.counts) count = std::rint(count);
      rows.columns[a].layers = {std::move(columns[a].values), std::move(columns[a].amounts.counts)};
    }
  }
  context.checkpoint();
  rows.points = std::move(points);
  weigh(amounts, twins, factor, rows);
  return rows;
}

}  // namespace itl::bandwidth
