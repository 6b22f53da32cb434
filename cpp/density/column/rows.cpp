#include "density/column/rows.hpp"

#include <cmath>

#include "bandwidth/degenerate.hpp"
#include "density/tuning.hpp"
#include "stats/bulk.hpp"
#include "stats/copies.hpp"
#include "stats/moments.hpp"
#include "stats/recording/recording.hpp"
#include "stats/tuning.hpp"

namespace itl::density {
namespace {

using bandwidth::Degenerate;

constexpr double kLargestValue = 1e300;  // Rows beyond it are left to the tails.

// How many of a value's observations are separate draws, and not copies of one.
double draws_at(const stats::Recording& column, Index k) {
  if (column.is_barely_tied) return column.count(k);
  return 1 + (column.twins.empty() ? 0 : std::min(column.twins[k], column.count(k) - 1));
}

// Its observations, with any atom's excess.
double all_at(const stats::Recording& column, Index k) {
  return column.count(k) / (column.kept.empty() ? 1 : column.kept[k]);
}

// A value is an atom too if it has more copies than resampling or a Markov chain would give it.
// Theirs fall off geometrically, with the mean that the other values show.
void cut_repeats(stats::Recording& column, double observations) {
  if (column.is_barely_tied) return;
  column.kept.resize(column.size(), 1.0);
  const auto copies_at = [&](Index k) { return all_at(column, k) - draws_at(column, k); };
  double bar = std::max(kAtomCopies, kAtomShare * observations);
  for (double last = 0; column.size() >= kChainValues && bar > last;) {
    double values = 0, copies = 0;
    for (Index k = 0; k < column.size(); ++k) {
      if (exceeds(bar, copies_at(k))) ++values, copies += copies_at(k);
    }
    last = bar;
    if (values > 1) bar = std::max(bar, kChainTail * std::log(values) * copies / values);
  }
  for (Index k = 0; k < column.size(); ++k) {
    const double usual = draws_at(column, k);
    if (exceeds(std::max(bar, kAtomOdds * usual), copies_at(k))) continue;
    column.kept[k] *= usual / column.count(k);
    column.amounts.cut(k, usual);
  }
}

// Values with significant digits are read by their positions, which are evenly spaced.
stats::Recording recording_of(stats::ValueCounts distinct,
                              const std::optional<stats::Digits>& digits) {
  if (!digits) return stats::read_recording(std::move(distinct));
  Buffer<double> values = distinct.values;
  for (double& x : distinct.values) x = digits->position(x);
  stats::Recording column = stats::read_recording(std::move(distinct), 1.0);
  column.values = std::move(values);
  // The counts also rise and fall with each decade, which is no heap.
  if (exceeds(column.rounding.heaps.step, 10)) column.rounding.heaps = {};
  return column;
}

}  // namespace

double ColumnRows::spacing(bool upper) const {
  const Index last = length(values) - 1;
  const auto at = [&](Index k) { return upper ? last - k : k; };
  const double rows_per_count = observations * (1 - total(atom_shares)) / total(counts);
  double passed = 0;
  Index k = 0;
  while (k < last && exceeds(kSpacingRows, passed)) passed += counts[at(k++)] * rows_per_count;
  return std::max(std::abs(values[at(k)] - values[at(0)]) / std::max<double>(passed, k), 1e-290);
}

double ColumnRows::margin(bool upper) const {
  const double gap = spacing(upper),
               rows = std::max<double>(observations * (1 - total(atom_shares)), length(values));
  const double thinning = std::clamp(gap / spread * rows / kThinning, kLeastMargin, kMostMargin);
  return std::max(step_at(upper ? values.back() : values.front()) / 2, gap * thinning);
}

double ColumnRows::extreme(bool upper) const {
  const double x = upper ? values.back() : values.front();
  return !exceeds(margin(upper), step_at(x) / 2) ? x : upper ? kInfinity : -kInfinity;
}

double ColumnRows::between(double from, double to) const {
  double count = 0;
  const auto is_below = [&](double x) { return cell_end(x, true) < from; };
  Index i = std::partition_point(values.begin(), values.end(), is_below) - values.begin();
  for (; i < length(values) && cell_end(values[i], false) < to; ++i) {
    const double low = cell_end(values[i], false), high = cell_end(values[i], true);
    count +=
        counts[i] * (high > low ? (std::min(to, high) - std::max(from, low)) / (high - low) : 1);
  }
  return count;
}

void ColumnRows::mirror() {
  for (Vector* part : {&values, &counts}) std::reverse(part->begin(), part->end());
  values = scaled(std::move(values), -1);
  centre = -centre;
}

ColumnRows read_rows(Columns values, const stats::Amounts& amounts, Repeats repeats,
                     Context& context) {
  stats::ValueCounts distinct = stats::count_values(values.col(0), values.rows(), amounts, context);
  const Index n = distinct.size();
  if (n < 2) throw Degenerate{Degenerate::kConstant, 0};
  ColumnRows rows;
  for (double& mass : distinct.amounts.masses) mass = std::max(mass, kLeastMass);
  // Rows that all come several times are copies, unless they are a few levels.
  if (n >= stats::kFewValues) distinct.amounts.divide_counts(distinct.amounts.common_factor());
  rows.observations = stats::sample_size(distinct.amounts, n);
  rows.holds_levels = n < stats::kFewValues && !exceeds(kLevelRows * n, rows.observations);
  if (stats::pairs_in(distinct.amounts.counts) > 0) rows.digits = stats::find_digits(distinct);
  stats::Recording column = recording_of(std::move(distinct), rows.digits);
  if (repeats == Repeats::kAtoms && !rows.holds_levels) cut_repeats(column, rows.observations);
  const bool all_atoms = repeats == Repeats::kAtoms && rows.holds_levels;

  // An atom that stands alone leaves nothing behind, or a sentinel would hide the rest's edge.
  const auto is_lone = [&](Index k) { return column.is_atom(k) && column.count(k) <= 1; };
  Index others = 0;
  for (Index k = 0; k < n; ++k) others += !is_lone(k);
  double all = 0, rest = 0, squares = 0;
  rows.values.reserve(n), rows.counts.reserve(n);
  for (Index k = 0; k < n; ++k) {
    const double x = column.values[k], mass = column.amounts.mass(k);
    const bool stays = (all_atoms || !is_lone(k) || others < 2) && std::abs(x) <= kLargestValue;
    if (all_atoms || column.is_atom(k)) {
      rows.atoms.push_back(x);
      rows.atom_shares.push_back(mass * all_at(column, k) / column.count(k) -
                                 (stays && !all_atoms ? mass : 0));
      all += rows.atom_shares.back();
    }
    if (!stays) continue;
    rows.values.push_back(x), rows.counts.push_back(mass);
    rest += mass, squares += mass * mass / draws_at(column, k);
  }
  if (length(rows.values) < 2) throw Degenerate{Degenerate::kRange, 0};
  rows.atom_shares = scaled(std::move(rows.atom_shares), 1 / (all + (all_atoms ? 0 : rest)));
  // Between levels, the rest only keeps the density positive.
  const double unit = all_atoms ? n / rest : std::max(rest / squares, 2 / rest);
  rows.counts = scaled(std::move(rows.counts), unit);

  const stats::Bulk bulk = stats::bulk_of({rows.values.begin(), rows.values.end()},
                                          {rows.counts.begin(), rows.counts.end()});
  if (!stats::is_in_range(bulk.scale)) throw Degenerate{Degenerate::kRange, 0};
  rows.centre = bulk.lower_quartile / 2 + bulk.upper_quartile / 2;
  rows.spread = bulk.deviation();
  rows.scale = bulk.scale;
  const double unit_step =
      rows.digits ? rows.digits->step_at(std::max(-bulk.lower_quartile, bulk.upper_quartile)) : 1;
  rows.step = unit_step * column.rounding.step;
  rows.narrowest = unit_step * column.rounding.narrowest(bulk.scale / unit_step);
  return rows;
}

}  // namespace itl::density
