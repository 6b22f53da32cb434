#include "density/column/rows.hpp"

#include <cmath>

#include "bandwidth/degenerate.hpp"
#include "density/tuning.hpp"
#include "stats/bulk.hpp"
#include "stats/decompositions.hpp"
#include "stats/moments.hpp"
#include "stats/recording/reading.hpp"

namespace itl::density {
namespace {

using bandwidth::Degenerate;

constexpr double kLargestValue = 1e300;  // Rows beyond it are left to the tails.

// How many of a value's observations are separate draws, and not copies of one.
double separate_draws(const stats::Reading& column, Index k) {
  if (column.is_barely_tied) return column.count(k);
  return 1 + (column.twins.empty() ? 0 : std::min(column.twins[k], column.count(k) - 1));
}

// Its observations, with any atom's excess. Past an end there are none.
double all_at(const stats::Reading& column, Index k) {
  if (k < 0 || k >= column.size()) return 0;
  return column.count(k) / (column.kept.empty() ? 1 : column.kept[k]);
}

// A value is an atom too if no density would repeat it so often: it has many copies, or it is a
// heap that towers over its neighbours.
void cut_repeats(stats::Reading& column, double observations) {
  if (column.is_barely_tied) return;
  column.kept.resize(column.size(), 1.0);
  for (Index k = 0; k < column.size(); ++k) {
    const double beside = std::max(all_at(column, k - 1), all_at(column, k + 1));
    const bool towers =
        column.count(k) > std::max(kToweringShare * observations, kTowering * beside);
    const double usual = towers ? 1 : separate_draws(column, k), copies = all_at(column, k) - usual;
    if (copies < std::max({kAtomCopies, kAtomOdds * usual, kAtomShare * observations})) continue;
    column.kept[k] *= usual / column.count(k);
    column.amounts.cut(k, usual);
  }
}

// A spike with few of the rows is only copies if it stands among well-filled cells, or if its
// neighbours, however far, are as heavy. Weights by class or stratum look so.
void restore_faint_atoms(stats::Reading& column, double observations) {
  for (const auto& [k, usual] : column.recording.atoms) {
    const double all = all_at(column, k);
    const bool lone =
        usual <= 1 && all > kAtomOdds * std::max(all_at(column, k - 1), all_at(column, k + 1));
    if (lone || all - usual >= kFaintAtomShare * observations) continue;
    column.amounts.cut(k, all);
    column.kept[k] = 1;
  }
}

// The χ² that a polynomial leaves through evenly spaced heights of these precisions.
double polynomial_misfit(const Vector& heights, const Vector& precisions, Index degree) {
  Columns powers(length(heights), degree + 1);
  for (Index k = 0; k < length(heights); ++k) {
    for (Index a = 0; a <= degree; ++a) powers(k, a) = std::pow(k, a);
  }
  return stats::least_squares(powers, heights, precisions).squares;
}

}  // namespace

double ColumnRows::spacing(bool upper) const {
  const Index last = length(values) - 1;
  const auto at = [&](Index k) { return upper ? last - k : k; };
  const double rows_per_count = observations * (1 - total(atom_shares)) / total(counts);
  double passed = 0;
  Index k = 0;
  while (k < last && passed < kSpacingRows) passed += counts[at(k++)] * rows_per_count;
  return std::max(std::abs(values[at(k)] - values[at(0)]) / std::max<double>(passed, k), 1e-290);
}

double ColumnRows::margin(bool upper) const {
  const double gap = spacing(upper),
               rows = std::max<double>(observations * (1 - total(atom_shares)), length(values));
  const double thinning = std::clamp(gap / spread * rows / kThinning, kLeastMargin, kMostMargin);
  const double wanted =
      gap * (thinning + kEdgeDoubt * observations * std::exp(-observations / kEdgeRows));
  return std::max(step / 2, wanted);
}

double ColumnRows::extreme(bool upper) const {
  if (margin(upper) > step / 2) return upper ? kInfinity : -kInfinity;
  return upper ? values.back() : values.front();
}

bool ColumnRows::ends_at_value(bool upper) const {
  if (length(values) < kEndValues || margin(upper) > step / 2) return false;
  const auto at = [&](Index k) { return upper ? length(values) - 1 - k : k; };
  Vector logs, precisions;
  for (Index k = 0; k < kEndValues; ++k) {
    if (std::rint(std::abs(values[at(k)] - values[at(0)]) / step) != k) return false;
    const double count = counts[at(k)];
    logs.push_back(std::log(count / counts[at(1)]));
    const double variance = variances.empty() ? count : variances[at(k)];
    precisions.push_back(1 / (variance / (count * count) + kEndWobble * kEndWobble));
  }
  // Counts that rise to a mode also start low, but go on bending. So a whole step may bend.
  const double whole = polynomial_misfit(logs, precisions, 2);
  logs[0] += std::log(2.0);
  return polynomial_misfit(logs, precisions, 1) < std::min(kEndMisfit, whole - kEndGain);
}

double ColumnRows::quantile(double share) const {
  double left = share * total(counts);
  Index i = 0;
  while (i + 1 < length(values) && (left -= counts[i]) > 0) ++i;
  return values[i];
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
  for (Vector* part : {&values, &counts, &variances}) std::reverse(part->begin(), part->end());
  values = scaled(std::move(values), -1);
  centre = -centre;
}

ColumnRows read_rows(Columns values, const stats::Amounts& amounts, Repeats repeats,
                     Context& context) {
  stats::Reading column;
  static_cast<stats::Tally&>(column) =
      stats::tally_of(values.col(0), values.rows(), amounts, context);
  const Index n = column.size();
  if (n < 2) throw Degenerate{Degenerate::kConstant, 0};
  ColumnRows rows;
  for (double& mass : column.amounts.masses) mass = std::max(mass, kLeastMass);
  // Rows that all come several times are copies, unless they are a handful of levels.
  if (n >= stats::kFewValues) column.amounts.divide_counts(column.amounts.common_factor());
  rows.observations = stats::sample_size(column.amounts, n);
  rows.is_handful = n < stats::kFewValues && rows.observations > kHandfulRows * n;
  column.read({});
  restore_faint_atoms(column, rows.observations);
  if (repeats == Repeats::kAtoms && !rows.is_handful) cut_repeats(column, rows.observations);
  const bool all_atoms = repeats == Repeats::kAtoms && rows.is_handful;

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
    rest += mass, squares += mass * mass / separate_draws(column, k);
    if (!column.is_barely_tied) rows.variances.push_back(mass * mass / separate_draws(column, k));
  }
  if (length(rows.values) < 2) throw Degenerate{Degenerate::kRange, 0};
  rows.atom_shares = scaled(std::move(rows.atom_shares), 1 / (all + (all_atoms ? 0 : rest)));
  const double unit = std::max(rest / squares, 2 / rest);
  rows.counts = scaled(std::move(rows.counts), unit);
  rows.variances = scaled(std::move(rows.variances), unit * unit);

  const stats::Bulk bulk = stats::bulk_of({rows.values.begin(), rows.values.end()},
                                          {rows.counts.begin(), rows.counts.end()});
  if (!stats::is_in_range(bulk.scale)) throw Degenerate{Degenerate::kRange, 0};
  rows.centre = bulk.lower_quartile / 2 + bulk.upper_quartile / 2;
  rows.spread = bulk.deviation();
  rows.mode_spread = std::min(rows.spread, kModeScales * bulk.scale);
  for (const stats::Lattice& lattice : column.recording.lattices) {
    if (lattice.share == 1) rows.step = std::max(rows.step, lattice.step);
    rows.narrowest = std::max(rows.narrowest, comb_free_width(lattice, bulk.scale));
  }
  return rows;
}

}  // namespace itl::density
