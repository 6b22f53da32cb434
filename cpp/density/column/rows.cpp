#include "density/column/rows.hpp"

#include <cmath>

#include "bandwidth/degenerate.hpp"
#include "density/tuning.hpp"
#include "stats/bulk.hpp"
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

// A value is an atom too if it has more copies than resampling would give it.
void cut_repeats(stats::Recording& column, double observations) {
  if (column.is_barely_tied) return;
  column.kept.resize(column.size(), 1.0);
  for (Index k = 0; k < column.size(); ++k) {
    const double usual = draws_at(column, k), copies = all_at(column, k) - usual;
    if (exceeds(std::max({kAtomCopies, kAtomOdds * usual, kAtomShare * observations}), copies))
      continue;
    column.kept[k] *= usual / column.count(k);
    column.amounts.cut(k, usual);
  }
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
  return std::max(step / 2, gap * thinning);
}

double ColumnRows::extreme(bool upper) const {
  if (exceeds(margin(upper), step / 2)) return upper ? kInfinity : -kInfinity;
  return upper ? values.back() : values.front();
}

double ColumnRows::between(double from, double to) const {
  double count = 0;
  Index i = std::lower_bound(values.begin(), values.end(), from - step / 2) - values.begin();
  for (; i < length(values) && values[i] - step / 2 < to; ++i) {
    const double inside = std::min(to - values[i], step / 2) + std::min(values[i] - from, step / 2);
    count += counts[i] * (step > 0 ? inside / step : 1);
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
  stats::Recording column = stats::read_recording(std::move(distinct));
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
  rows.step = column.rounding.step;
  rows.narrowest = column.rounding.narrowest(bulk.scale);
  return rows;
}

}  // namespace itl::density
