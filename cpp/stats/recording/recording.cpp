#include "stats/recording/recording.hpp"

#include <numeric>
#include <optional>

#include "stats/quantile.hpp"
#include "stats/recording/rounding.hpp"

namespace itl::stats {
namespace {

// Standard deviations by which a count must pass its neighbours' to stand out by itself.
constexpr double kStandsOut = 4.3;

// A true mode lifts the counts beside it as well. A heap or an atom does not.
bool is_spike(const Series& series, Index k, double level) {
  return series.count(k) - level > 2 * std::max(series.ring(k, 1) - series.ring(k, 2), 0.0);
}

struct Peak {
  double height, value;  // The height is in standard deviations.
};

std::vector<Peak> highest_peaks(const Series& series) {
  constexpr Index kMost = 48;
  std::vector<Peak> peaks;
  for (Index k = 0; k < series.size(); ++k) {
    if (!is_spike(series, k, std::max(series.beside(k, -1), series.beside(k, 1)))) continue;
    const double level = series.ring(k, 1);
    peaks.push_back({(series.count(k) - level) / std::sqrt(level), series.value(k)});
  }
  const auto end = peaks.begin() + std::min(kMost, length(peaks));
  std::partial_sort(peaks.begin(), end, peaks.end(), [](const Peak& a, const Peak& b) {
    return a.height != b.height ? a.height > b.height : a.value < b.value;
  });
  peaks.erase(end, peaks.end());
  return peaks;
}

struct Heaps {
  double step = 0, origin = 0, tolerance = 0, evidence = 0;  // The tolerance is in steps.

  bool holds(double value) const { return misfit(value - origin, step) <= tolerance; }
};

// Tries the gap after sites[first] as the step of these peaks, which are on a lattice of `base`.
Heaps try_heaps(const std::vector<double>& sites, Index first, double base, bool all_stand_out) {
  const double gap = sites[first + 1] - sites[first];
  if (gap < 1.5 * base) return {};
  Heaps heaps{gap, sites[first], std::max(1e-3, 0.3 * base / gap)};
  double hits = 0, adjacent = 0, farthest = gap;
  for (Index k = 0; k < length(sites); ++k) {
    if (!heaps.holds(sites[k]) || std::abs(sites[k] - heaps.origin) > 1e3 * gap) continue;
    ++hits;
    adjacent += k > 0 && std::abs((sites[k] - sites[k - 1]) / gap - 1) <= heaps.tolerance;
    farthest = std::max(farthest, std::abs(sites[k] - heaps.origin));
  }
  if (adjacent < 2 || hits < 0.65 * length(sites)) return {};
  heaps.step = farthest / std::rint(farthest / gap);
  // Peaks are never neighbours, which leaves them one cell fewer in each period.
  const double chance = std::clamp(base / (gap - base), 2e-3, 1.0);
  heaps.evidence = surprise(hits - 2, length(sites) - 2, chance);
  if (all_stand_out && 2 * adjacent >= hits) heaps.evidence += kConvincing + 1;
  return heaps;
}

// The lattice on which the highest peaks lie, if they do.
std::optional<Heaps> find_heaps(const Series& series, double base) {
  const std::vector<Peak> peaks = highest_peaks(series);
  const Index high = std::count_if(peaks.begin(), peaks.end(),
                                   [](const Peak& peak) { return peak.height > kStandsOut; });
  Heaps best;
  std::vector<double> sites;
  for (const Peak& peak : peaks) {
    sites.insert(std::lower_bound(sites.begin(), sites.end(), peak.value), peak.value);
    const Index count = length(sites);
    if (count < 3 || (count > 8 && count % 4 && count != high && count != length(peaks))) continue;
    // Gaps that are equal but for rounding keep their order, so that units do not matter.
    std::vector<std::pair<double, Index>> gaps;
    for (Index k = 0; k + 1 < count; ++k) {
      gaps.emplace_back(std::rint(97 * std::log((sites[k + 1] - sites[k]) / (sites[1] - sites[0]))),
                        k);
    }
    std::sort(gaps.begin(), gaps.end());
    for (const Index rank : {Index{0}, count / 4, (count - 1) / 2}) {
      const Heaps tried = try_heaps(sites, gaps[rank].second, base, count == high);
      if (tried.evidence > best.evidence + 1e-3) best = tried;
    }
  }
  return best.evidence > kConvincing ? std::optional(best) : std::nullopt;
}

void find_atoms(const Series& series, bool on_lattice, std::vector<Atom>& atoms) {
  // A few cells of steeply falling counts, such as Poisson's, have no usual level.
  if (series.size() < (on_lattice ? 8 : 1)) return;
  const auto sampled = [&](auto value_at) {
    return sample_of(series.size(), kMostSampled, value_at);
  };
  const auto counts = sampled([&](Index k) { return series.count(k); });
  if (!on_lattice || quantile(counts, 0.5) <= 2) {
    // Ties are mostly copies here, and an atom has far more of them than is common.
    const double common = series.size() < 3 ? 1 : quantile(counts, 0.9);
    for (Index k = 0; k < series.size(); ++k) {
      if (series.count(k) < 2 * common + 2.5 * std::sqrt(common)) continue;
      const double usual = on_lattice ? series.usual(k) : std::min(series.usual(k), common);
      if (series.count(k) > 2 * usual + 2.5 * std::sqrt(usual)) {
        atoms.push_back({series.positions[k], usual});
      }
    }
    return;
  }
  // Twice the root of a Poisson count has a standard deviation of 1.
  const auto height = [&](Index k) {
    return 2 * (std::sqrt(series.count(k)) - std::sqrt(series.usual(k)));
  };
  const double noise = quantile(sampled([&](Index k) { return std::abs(height(k)); }), 0.8) / 1.28;
  const double bar = std::max(noise, 1.1) * (std::sqrt(2 * std::log(series.size())) + 0.8);
  for (Index k = 0; k < series.size(); ++k) {
    const double usual = series.usual(k);
    if (height(k) > bar && (is_spike(series, k, usual) || series.count(k) > 8 * usual)) {
      atoms.push_back({series.positions[k], usual});
    }
  }
}

// Among a few values no count is usual, so a common code such as -999 shows by its distance alone.
void find_far_codes(const Tally& tally, double total, std::vector<Atom>& atoms) {
  constexpr Index kFew = 16;
  constexpr double kFar = 49.7;  // In small gaps.
  const Series all = those(tally, [](Index) { return true; });
  const Index gaps = all.size() - 1;
  if (all.size() > kFew) return;
  const double small = quantile(sample_of(gaps, kFew, [&](Index k) { return all.gap(k); }), 0.25);
  std::vector<Atom> codes;
  for (Index k = 0; k <= gaps; ++k) {
    const double nearest =
        std::min(k ? all.gap(k - 1) : kInfinity, k < gaps ? all.gap(k) : kInfinity);
    if (nearest < kFar * small || all.count(k) < std::max(2.0, 0.1 * total)) continue;
    const auto same = [=](const Atom& atom) { return atom.position == k; };
    atoms.erase(std::remove_if(atoms.begin(), atoms.end(), same), atoms.end());
    codes.push_back({k, 1});
  }
  // Two values have no atom, and the codes beside them give them none.
  if (all.size() - length(codes) <= 2) atoms.clear();
  atoms.insert(atoms.end(), codes.begin(), codes.end());
}

}  // namespace

Recording read_recording(const Tally& tally) {
  constexpr Index kMostLattices = 4;
  const double total = std::accumulate(tally.counts.begin(), tally.counts.end(), 0.0);
  Recording found;
  if (total == length(tally.values) || length(tally.values) < 2) return found;
  find_rounding(tally, total, found);
  // How many lattices each value is on.
  std::vector<char> depth(tally.values.size(), 0);
  for (Index k = 0; k < length(found.cells); ++k) depth[k] = !std::isnan(found.cells[k]);
  for (Index level; (level = length(found.lattices)) < kMostLattices;) {
    const Series series = those(tally, [&](Index k) { return depth[k] == level; });
    const auto heaps = find_heaps(series, level ? found.lattices.back().step : 0);
    if (!heaps) break;
    Series sites{&tally, {}};
    double excess = 0;
    for (Index k = 0; k < series.size(); ++k) {
      if (!heaps->holds(series.value(k)) || (level == 0 && series.count(k) < 2)) continue;
      sites.positions.push_back(series.positions[k]);
      excess += series.count(k) - (level ? series.ring(k, 1) : 0);
    }
    if (!(excess > 0) || !spans_the_rest(sites, heaps->step)) break;
    found.lattices.push_back({heaps->step, excess / total});
    found.cells.resize(tally.values.size(), kOffLattice);
    for (const Index k : sites.positions) {
      ++depth[k];
      if (level == 0) found.cells[k] = std::rint((tally.values[k] - heaps->origin) / heaps->step);
    }
  }
  for (Index level = 0; level < length(found.lattices); ++level) {
    if (find_second_rounding(tally, total, level, depth, found)) break;
  }
  for (Index level = 0; level <= length(found.lattices) && length(tally.values) > 2; ++level) {
    find_atoms(those(tally, [&](Index k) { return depth[k] == level; }), level > 0, found.atoms);
  }
  find_far_codes(tally, total, found.atoms);
  return found;
}

double rounding_step(const double* ascending, Index count) {
  Tally tally;
  for (Index i = 0; i < count; ++i) {
    if (i == 0 || ascending[i] != ascending[i - 1]) {
      tally.values.push_back(ascending[i]);
      tally.counts.push_back(0);
    }
    ++tally.counts.back();
  }
  const std::vector<Lattice> lattices = read_recording(tally).lattices;
  return lattices.empty() ? 0 : lattices[0].step;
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
