#include "stats/recording/recording.hpp"

#include <numeric>

#include "stats/recording/heaps.hpp"
#include "stats/recording/rounding.hpp"

namespace itl::stats {
namespace {

// An end value may hold only half a step's rows, which makes a peak of its neighbour.
bool is_beside_half_step(const Series& series, Index k) {
  if (k != 1 && k != series.size() - 2) return false;
  const auto [low, high] = std::minmax({series.count(k - 1), series.count(k + 1)});
  return high < series.count(k) && series.count(k) < 2 * low;
}

void find_atoms(const Series& series, bool on_lattice, double total, Recording& found) {
  double tied = 0;
  for (Index k = 0; k < series.size(); ++k) tied += series.count(k) > 1;
  if (tied == 0) return;
  const double bar = series.noise() * (std::sqrt(2 * std::log(tied)) + kAtomMargin);
  const bool has_level = !on_lattice || series.size() >= kFewValues;
  const Tally& tally = series.tally;
  for (Index k = 0; k < series.size(); ++k) {
    if (series.count(k) < 2) continue;
    const Index at = series.positions[k];
    const bool apart = (at == 0 || tally.gap(at - 1) > series.far) &&
                       (at + 1 == tally.size() || tally.gap(at) > series.far);
    if (apart && series.count(k) >= kCommonCode * total) {
      found.atoms.push_back({at, 1});
    } else if (has_level && series.height(k, 1) > bar && series.sharpness(k) > bar &&
               !(on_lattice && is_beside_half_step(series, k))) {
      found.atoms.push_back({at, series.usual(k)});
    }
  }
}

// Splits a series into its heaps and the rest, each of which may hold further ones, or atoms.
void read_series(const Series& series, double base, double total, Recording& found) {
  const std::optional<Heaps> heaps =
      length(found.lattices) < 4 ? find_heaps(series, base) : std::nullopt;
  Series on{series.tally, series.far, {}}, off = on;
  double excess = 0;
  for (Index k = 0; heaps && k < series.size(); ++k) {
    const bool heaped = heaps->holds(series.value(k)) && (base > 0 || series.count(k) > 1);
    (heaped ? on : off).positions.push_back(series.positions[k]);
    if (heaped) excess += series.count(k) - (base > 0 ? series.ring(k, 1) : 0);
  }
  if (!(excess > 0)) return find_atoms(series, base > 0, total, found);
  found.is_heaped = !found.lattices.empty();
  found.lattices.push_back({heaps->step, excess / total});
  found.rounded.resize(series.tally.size(), false);
  for (const Index position : on.positions) found.rounded[position] = true;
  on.far = std::max(on.far, kFarGaps * heaps->step);
  read_series(on, heaps->step, total, found);
  read_series(off, base, total, found);
}

}  // namespace

Recording read_recording(const Tally& tally, std::optional<double> resolution) {
  const Buffer<double>& counts = tally.amounts.counts;
  const double total = counts.empty() ? tally.size() : std::reduce(counts.begin(), counts.end());
  Recording found;
  if (tally.size() < 2) return found;
  if (resolution > 0) found.lattices = {{*resolution, 1}};
  if (total == tally.size()) return found;

  Vector gaps;
  for (const Index k : mirrored_sample(tally.size() - 1)) gaps.push_back(tally.gap(k));
  std::sort(gaps.begin(), gaps.end());
  Series all{tally, kFarGaps * gaps[length(gaps) / 4], first_indices(tally.size())};
  const double step = resolution ? *resolution : even_step(gaps);
  if (step > 0) found.lattices = {{step, 1}}, found.rounded.assign(tally.size(), true);
  resolution == 0 ? find_atoms(all, false, total, found) : read_series(all, step, total, found);
  // Heaps on a lattice already explain why the well-filled cells lie further apart than its step.
  const bool explained = resolution || (step > 0 && found.is_heaped);
  const std::vector<Lattice> cells =
      explained ? std::vector<Lattice>() : uneven_cells(tally, step, all.far);
  const bool uneven = !cells.empty();
  if (uneven) {
    found = {};
    found.lattices = cells;
    found.rounded.assign(tally.size(), true);
    find_atoms(all, true, total, found);
  }

  std::sort(found.lattices.begin(), found.lattices.end(),
            [](const Lattice& a, const Lattice& b) { return a.step < b.step; });
  if (!found.lattices.empty()) found.cell = found.lattices[0].step * (uneven ? 2 : 1);
  std::sort(found.atoms.begin(), found.atoms.end(),
            [](const Atom& a, const Atom& b) { return a.position < b.position; });
  return found;
}

double rounding_step(const double* ascending, Index count) {
  Vector values(ascending, ascending + count);
  Context context(1);
  const Recording found = read_recording(tally_of(values.data(), count, {}, context));
  return found.lattices.empty() ? 0 : found.lattices[0].step;
}

// Kernels of width r steps leave a ripple of 2 share exp(-2 π² r²). It makes no mode of its own if
// it bends less than the density does at its top. However coarse the step, it is kept to 0.5%, or
// somewhat more where few of the rows are on the lattice.
double comb_free_width(const Lattice& lattice, double scale) {
  const double bend = std::log(8 * kPi * kPi * lattice.share) + 2 * std::log(scale / lattice.step);
  return lattice.step * std::max(std::sqrt(std::clamp(bend / (2 * kPi * kPi), 0.0, 1.0)),
                                 kLeastSteps * std::pow(lattice.share, 0.25));
}

}  // namespace itl::stats
