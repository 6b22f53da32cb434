#include "bandwidth/ties.hpp"

#include <cstdint>
#include <functional>
#include <numeric>

#include "bandwidth/statistics.hpp"

namespace itl {
namespace {

double sum_of(const Buffer<double>& values) { return std::reduce(values.begin(), values.end()); }

// The ordered pairs of observations that tie.
double pairs_in(const Buffer<double>& counts) {
  return std::transform_reduce(counts.begin(), counts.end(), 0.0, std::plus<>(),
                               [](double count) { return count * (count - 1); });
}

// What each row, or each distinct value, stands for. Empty counts are all 1, and empty masses are
// the counts.
struct Amounts {
  Buffer<double> counts, masses;

  double count(Index i) const { return counts.empty() ? 1 : counts[i]; }
  double mass(Index i) const { return masses.empty() ? count(i) : masses[i]; }

  // Sets entry i's count, and its mass in proportion.
  void cut(Index i, double count) {
    if (!masses.empty()) masses[i] *= count / counts[i];
    counts[i] = count;
  }

  void divide_counts(double factor) {
    for (Index i = 0; factor > 1 && i < length(counts); ++i) counts[i] /= factor;
  }

  // Adds one entry that stands for a range of another's.
  void append(const Amounts& from, Index begin, Index end) {
    const auto total = [=](const Buffer<double>& x) {
      return std::accumulate(x.begin() + begin, x.begin() + end, 0.0);
    };
    counts.push_back(from.counts.empty() ? end - begin : total(from.counts));
    if (!from.masses.empty()) masses.push_back(total(from.masses));
  }

  Amounts in_order(const std::vector<Index>& order) const {
    Amounts result = *this;
    for (Index i = 0; i < length(counts); ++i) result.counts[i] = counts[order[i]];
    for (Index i = 0; i < length(masses); ++i) result.masses[i] = masses[order[i]];
    return result;
  }
};

// Whole weights are counts, and so are whole multiples of the smallest weight.
Amounts amounts_of(const Columns& weights) {
  if (weights.cols() == 0) return {};
  const double *begin = weights.col(0), *end = begin + weights.rows();
  const auto [least, most] = std::minmax_element(begin, end);
  Buffer<double> values(begin, end);
  if (*most < 1e15 && std::all_of(begin, end, [](double w) { return w == std::rint(w); })) {
    return {std::move(values), {}};
  }
  const auto whole = [unit = *least](double w) {
    return w / unit < 1e8 && std::abs(w / unit - std::rint(w / unit)) < 1e-7;
  };
  const bool counts = std::all_of(begin, end, whole);
  for (double& w : values) w = counts ? std::rint(w / *least) : w / *most;
  return counts ? Amounts{std::move(values), {}} : Amounts{{}, std::move(values)};
}

struct Marginal {
  Buffer<double> values;
  Amounts amounts;

  Index find(double value) const {
    return std::upper_bound(values.begin(), values.end(), value) - values.begin() - 1;
  }

  // Joins each sorted value to the one before it, if that is within `distance`.
  void join(double distance) {
    const Index n = length(values);
    const double* x = values.data();
    Index joins = 0;
    for (Index i = 1; i < n; ++i) joins += x[i] - x[i - 1] <= distance;
    if (joins == 0) return;
    Buffer<double> firsts;
    Amounts totals;
    firsts.reserve(n - joins);
    totals.counts.reserve(n - joins);
    for (Index begin = 0, end; begin < n; begin = end) {
      for (end = begin + 1; end < n && x[end] - x[end - 1] <= distance;) ++end;
      firsts.push_back(x[begin]);
      totals.append(amounts, begin, end);
    }
    values = std::move(firsts);
    amounts = std::move(totals);
  }
};

// Sorts rows by `first`, then by their other columns, then by `last` if it is a column.
void sort_rows(std::vector<Index>& rows, const Columns& points, Index first, Index last) {
  std::vector<std::pair<double, Index>> keys;
  keys.reserve(rows.size());
  for (const Index i : rows) keys.emplace_back(points(i, first), i);
  std::sort(keys.begin(), keys.end(), [&](const auto& p, const auto& q) {
    if (p.first != q.first) return p.first < q.first;
    for (Index a = 0; a < points.cols(); ++a) {
      const double x = points(p.second, a), y = points(q.second, a);
      if (a != last && x != y) return x < y;
    }
    return last >= 0 && points(p.second, last) < points(q.second, last);
  });
  for (Index i = 0; i < length(rows); ++i) rows[i] = keys[i].second;
}

bool same_but_for(const Columns& points, Index i, Index j, Index skipped) {
  for (Index a = 0; a < points.cols(); ++a) {
    if (a != skipped && points(i, a) != points(j, a)) return false;
  }
  return true;
}

// Values that differ by floating-point error alone are made equal, in `x` too.
Marginal marginal_of(double* x, Index n, const Amounts& amounts) {
  Marginal marginal{Buffer<double>(x, x + n), amounts};
  Index descents = 0;
  for (Index i = 1; i < n; ++i) descents += x[i] < x[i - 1];
  if (descents && amounts.counts.empty() && amounts.masses.empty()) {
    std::sort(marginal.values.begin(), marginal.values.end());
  } else if (descents) {
    std::vector<std::pair<double, Index>> keys(n);
    for (Index i = 0; i < n; ++i) keys[i] = {x[i], i};
    std::sort(keys.begin(), keys.end());
    std::vector<Index> order(n);
    for (Index i = 0; i < n; ++i) std::tie(marginal.values[i], order[i]) = keys[i];
    marginal.amounts = amounts.in_order(order);
  }
  marginal.join(0);
  if (const double noise = noise_level(marginal.values); noise > 0) {
    marginal.join(noise);
    for (Index i = 0; i < n; ++i) x[i] = marginal.values[marginal.find(x[i])];
  }
  return marginal;
}

void merge_equal_rows(Columns& points, Amounts& amounts) {
  const Index n = points.rows();
  std::vector<Index> order(n), firsts;
  std::iota(order.begin(), order.end(), 0);
  sort_rows(order, points, 0, -1);
  const Amounts sorted = amounts.in_order(order);
  Amounts totals;
  for (Index begin = 0, end; begin < n; begin = end) {
    for (end = begin + 1; end < n && same_but_for(points, order[begin], order[end], -1);) ++end;
    firsts.push_back(order[begin]);
    totals.append(sorted, begin, end);
  }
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

// Counts along lines of cells. Runs of empty cells are cut short, and one ends each line.
class Strip {
 public:
  // Returns the place of a count that is `distance` cells beyond the last one.
  Index add(double distance, double count) {
    counts_.resize(counts_.size() + static_cast<Index>(std::min(distance, 4.0)), 0.0);
    counts_.back() += count;
    return length(counts_) - 1;
  }

  void close() { add(kInfinity, 0); }

  double mean_beside(Index place) const { return (counts_[place - 1] + counts_[place + 1]) / 2; }

  // Whether the counts vary more than Poisson's, as they do if observations come in copies. Noise
  // makes neighbouring second differences oppose each other and a smooth density does not, so their
  // negated product, over the four cells' total, has a mean of at most 1 if there are no copies.
  bool shows_copies() const {
    std::vector<double> products;
    double variance = 0;
    for (Index k = 0; k + 3 < length(counts_); ++k) {
      const double* c = &counts_[k];
      const double total = c[0] + c[1] + c[2] + c[3];
      // Where well-filled cells border on empty ones, the values have met a limit.
      const auto edge = [](double empty, double a, double b) {
        return empty == 0 && std::min(a, b) > 4;
      };
      const bool cliff = edge(c[0], c[1], c[2]) || edge(c[3], c[1], c[2]) ||
                         edge(c[0] + c[1], c[2], c[3]) || edge(c[2] + c[3], c[0], c[1]);
      if (total == 0 || cliff) continue;
      products.push_back(-(c[0] - 2 * c[1] + c[2]) * (c[1] - 2 * c[2] + c[3]) / total);
      const int filled = (c[0] > 0) + (c[1] > 0) + (c[2] > 0) + (c[3] > 0);
      variance += 2.2 * (filled - 1);
    }
    // A jump in the density spoils only a few products, if they are clipped.
    const auto sizes =
        sample_of(length(products), 512, [&](Index k) { return std::abs(products[k]); });
    const double clip = 4 + 4 * quantile(sizes, 0.75);
    double excess = 0;
    for (const double product : products) excess += std::clamp(product, -clip, clip) - 1;
    // The bar is low: copies that pass for twins do far more harm than the reverse.
    return excess > 1.5 * std::sqrt(variance + 4);
  }

 private:
  std::vector<double> counts_{0.0};
};

// The twins by chance of each of some rows, in order along lines of cells. `distance(k)` is the
// cells from row k - 1 to row k. With `trusted`, no tie is suspected of being a copy.
template <class Distance>
void credit_twins(const std::vector<Index>& rows, const Buffer<double>& counts, Distance distance,
                  bool trusted, Buffer<double>& twins) {
  if (rows.empty()) return;
  Strip strip;
  std::vector<Index> places;
  for (Index k = 0; k < length(rows); ++k) {
    places.push_back(strip.add(k ? distance(k) : kInfinity, counts[rows[k]]));
  }
  strip.close();
  // Among copies, the neighbouring cells say how many twins there would be.
  const bool copies = !trusted && strip.shows_copies();
  for (Index k = 0; k < length(rows); ++k) {
    twins[rows[k]] = copies ? strip.mean_beside(places[k]) : counts[rows[k]] - 1;
  }
}

// One column with its atoms cut down, and with the twins that its values have by chance.
struct Column : Marginal {
  Recording recording;
  Buffer<double> kept;  // The share of each value's count that is no atom's excess, or empty.
  Buffer<double> twins;
  double unexplained_pairs = 0;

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
    constexpr double kNegligible = 0.005;  // Twins per row.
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
    twins = counts;
    for (double& twin : twins) twin -= 1;
    return true;
  }
};

// Cuts down the rows that are an atom in every column, and returns each row's twins by chance.
Buffer<double> read_rows(const Columns& points, const std::vector<Column>& columns,
                         Amounts& amounts) {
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
  sort_rows(rows, points, finest == 0 ? 1 : 0, finest);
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
  ColumnFacts facts{column.recording.lattices, {}, bulk_of(column.values, masses), {}};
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
  Amounts amounts = amounts_of(weights);
  weights = {};
  DistinctRows rows;
  rows.observations = amounts.counts.empty() ? n : sum_of(amounts.counts);
  std::vector<Column> columns(d);
  const double cycles = 100.0 * n * d;
  context.parallel_for(d, cycles, [&](Index a, int) {
    columns[a] = Column(marginal_of(points.col(a), n, amounts));
  });
  const bool may_tie = std::all_of(columns.begin(), columns.end(),
                                   [&](const Column& column) { return length(column.values) < n; });
  if (d > 1 && may_tie) merge_equal_rows(points, amounts);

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
    const Buffer<double>& values = columns[0].values;
    if (may_tie || !columns[0].amounts.counts.empty() || !amounts.masses.empty()) {
      std::copy(values.begin(), values.end(), points.col(0));
      points.truncate(length(values));
    }
    amounts = std::move(columns[0].amounts);
    twins = std::move(columns[0].twins);
  } else {
    if (row_pairs > 0) twins = read_rows(points, columns, amounts);
    for (Index i = 0; i < length(twins); ++i) row_pairs -= amounts.counts[i] * twins[i];
    for (Index a = 0; a < d; ++a) {
      const double mates = (columns[a].unexplained_pairs - row_pairs) * factor / rows.observations;
      if (mates < kLayerMates || length(columns[a].values) < 2) continue;
      for (double& count : columns[a].amounts.counts) count = std::rint(count);
      rows.columns[a].layers = {std::move(columns[a].values), std::move(columns[a].amounts.counts)};
    }
  }
  rows.points = std::move(points);
  weigh(amounts, twins, factor, rows);
  return rows;
}

}  // namespace itl
