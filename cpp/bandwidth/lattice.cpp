#include "bandwidth/lattice.hpp"

#include <numeric>
#include <optional>

#include "bandwidth/statistics.hpp"

namespace itl {
namespace {

constexpr double kOffLattice = std::numeric_limits<double>::quiet_NaN();
constexpr Index kMostSampled = 512;
// A pattern is believed once chance would produce it less than once in e^11, or 60,000, times.
constexpr double kConvincing = 10.9;
// Standard deviations by which a count must pass its neighbours' to stand out by itself.
constexpr double kStandsOut = 4.3;

// Some of a tally's values, in order.
struct Series {
  const Tally* tally;
  std::vector<Index> positions;

  Index size() const { return length(positions); }
  double value(Index k) const { return tally->values[positions[k]]; }
  double count(Index k) const { return tally->counts[positions[k]]; }
  double gap(Index k) const { return value(k + 1) - value(k); }
  // The count `offset` places on; past an end, the one as far on the other side.
  double beside(Index k, Index offset) const {
    const auto inside = [&](Index j) { return 0 <= j && j < size(); };
    return inside(k + offset) ? count(k + offset) : inside(k - offset) ? count(k - offset) : 1;
  }
  double ring(Index k, Index offset) const { return (beside(k, -offset) + beside(k, offset)) / 2; }
  // The median of the four nearest counts.
  double usual(Index k) const {
    const double a = beside(k, -2), b = beside(k, -1), c = beside(k, 1), d = beside(k, 2);
    return (std::max(std::min(a, b), std::min(c, d)) + std::min(std::max(a, b), std::max(c, d))) /
           2;
  }
  double total() const {
    double sum = 0;
    for (Index k = 0; k < size(); ++k) sum += count(k);
    return sum;
  }
};

template <class Keep>
Series those(const Tally& tally, Keep keep) {
  Series series{&tally, {}};
  for (Index k = 0; k < length(tally.values); ++k) {
    if (keep(k)) series.positions.push_back(k);
  }
  return series;
}

double misfit(double distance, double step) {
  return std::abs(distance / step - std::rint(distance / step));
}

// Codes can be evenly spaced too. But 997, 998 and 999 lie apart from the other values, and
// between -999, 0 and 999 the other values fill only a sliver.
bool spans_the_rest(const Series& sites, double step) {
  constexpr Index kFew = 3;
  const Tally& tally = *sites.tally;
  double low = kInfinity, high = -kInfinity, spanned = 0;
  std::vector<char> is_site(tally.values.size(), false);
  for (Index k = 0; k < sites.size(); ++k) {
    is_site[sites.positions[k]] = true;
    if (sites.count(k) < 2) continue;
    low = std::min(low, sites.value(k) - step);
    high = sites.value(k) + step;
  }
  const Series rest = those(tally, [&](Index k) { return !is_site[k]; });
  for (Index k = 0; k < rest.size(); ++k) {
    if (low < rest.value(k) && rest.value(k) < high) spanned += rest.count(k);
  }
  if (4 * spanned < rest.total() && 4 * rest.total() >= sites.total()) return false;
  const Index outer = rest.size() / 5;
  return rest.size() <= kFew || rest.value(rest.size() - 1 - outer) - rest.value(outer) > step / 4;
}

struct Spacing {
  double step, tolerance;  // The tolerance is in steps.
  Index anchor;            // A position in the tally that is on the lattice.
};

// The step of which most gaps are multiples. With `whole`, the series holds every value, and an
// exact fit is accepted however few they are.
std::optional<Spacing> common_step(const Series& series, bool whole) {
  if (series.size() < 2) return std::nullopt;
  auto gaps = sample_of(series.size() - 1, kMostSampled, [&](Index k) { return series.gap(k); });
  std::sort(gaps.begin(), gaps.end());
  double commonest = gaps[0];
  for (Index low = 0, high = 0, most = 0; low < length(gaps); ++low) {
    while (high < length(gaps) && gaps[high] <= 1.15 * gaps[low]) ++high;
    if (high - low > most) most = high - low, commonest = gaps[(low + high) / 2];
  }
  // The loose fit allows for float32, and for sixtieths that were printed as decimals.
  constexpr double kExact = 2e-3, kLoose = 0.11;
  for (const auto& [guess, tolerance] :
       {std::pair(commonest, kExact), {commonest, kLoose}, {gaps[0], kExact}}) {
    const double reach = tolerance == kExact ? 64.5 : 4.5;
    double trials = 0, hits = 0, distance = 0, steps = 0;
    const auto fits = [guess = guess, tolerance = tolerance, reach](double gap) {
      return gap > guess / 2 && gap < reach * guess && misfit(gap, guess) <= tolerance;
    };
    for (const double gap : gaps) {
      trials += gap < reach * guess;
      if (fits(gap)) ++hits, distance += gap, steps += std::rint(gap / guess);
    }
    const bool perfect = whole && tolerance == kExact && hits == length(gaps);
    const bool likely =
        hits >= 0.77 * trials && surprise(hits - 1, trials - 1, 2 * tolerance) > kConvincing;
    if (!perfect && !likely) continue;
    Index k = (series.size() - 1) / 2;
    while (!fits(series.gap(k))) k = (k + 1) % (series.size() - 1);
    return Spacing{distance / steps, tolerance, series.positions[k]};
  }
  return std::nullopt;
}

// Walks outwards, measuring from the last tied value, so that an error in the step does not add up.
Buffer<double> cells_on(const Tally& tally, const Spacing& spacing) {
  Buffer<double> cells(tally.values.size(), kOffLattice);
  cells[spacing.anchor] = 0;
  for (const Index direction : {-1, 1}) {
    Index from = spacing.anchor;
    for (Index k = from + direction; 0 <= k && k < length(cells); k += direction) {
      const double distance = tally.values[k] - tally.values[from];
      const double steps = std::rint(distance / spacing.step);
      const double allowed = spacing.tolerance * std::max(1.0, std::abs(steps) / 16);
      if (steps == 0 || std::abs(steps) > 1e12 || misfit(distance, spacing.step) > allowed)
        continue;
      cells[k] = cells[from] + steps;
      if (tally.counts[k] > 1 && allowed < 0.2) from = k;
    }
  }
  // An unrounded value may fall beside a rounded one. The commoner has the cell.
  for (Index k = 0, last = -1; k < length(cells); ++k) {
    if (std::isnan(cells[k])) continue;
    const bool shared = last >= 0 && cells[last] == cells[k];
    if (shared && tally.counts[k] <= tally.counts[last]) {
      cells[k] = kOffLattice;
      continue;
    }
    if (shared) cells[last] = kOffLattice;
    last = k;
  }
  return cells;
}

// Significant digits, or the logarithm of rounded values, leave cells whose width drifts. Returns
// the widths of the fine and of the coarse ones, or zeros if the tied values are spaced at random.
std::pair<double, double> cell_widths(const Series& tied) {
  constexpr double kSimilar = 0.69, kChance = (1 - kSimilar) / (1 + kSimilar);
  std::vector<std::pair<double, double>> cells;  // Width and count.
  double similar = 0, total = 0;
  for (Index k = 1; k + 1 < tied.size(); ++k) {
    const double narrow = std::min(tied.gap(k - 1), tied.gap(k));
    if (narrow > kSimilar * std::max(tied.gap(k - 1), tied.gap(k))) {
      ++similar;
      cells.emplace_back(narrow, tied.count(k));
      total += tied.count(k);
    }
  }
  const double trials = tied.size() - 2;
  if (trials < 2 || surprise(similar, trials, kChance) < kConvincing) return {};
  if (similar < 0.57 * trials && total < 0.57 * tied.total()) return {};
  // The logarithms of 1, 2 and 3 are too unevenly spaced to pass, yet may hold most of the rows.
  for (Index k = 0; k < 2 && tied.gap(k) < 2 * tied.gap(k + 1); ++k) {
    cells.emplace_back(tied.gap(k), tied.count(k));
    total += tied.count(k);
  }
  std::sort(cells.begin(), cells.end());
  double fine = 0, coarse = 0, below = 0;
  for (const auto& [width, count] : cells) {
    if (below <= 0.1 * total) fine = width;
    if (below <= 0.87 * total) coarse = width;
    below += count;
  }
  return {fine, coarse};
}

// Measures each gap by the smallest one near it. Well-filled cells have no empty ones between them.
Buffer<double> drifting_cells(const Tally& tally) {
  constexpr Index kNear = 8;
  const Index gaps = length(tally.values) - 1;
  const auto gap = [&](Index k) { return tally.values[k + 1] - tally.values[k]; };
  Buffer<double> cells(gaps + 1, 0.0);
  for (Index k = 0; k < gaps; ++k) {
    const Index reach = std::min(tally.counts[k], tally.counts[k + 1]) > 3 ? 1 : kNear;
    double step = gap(k);
    for (Index j = std::max<Index>(k - reach, 0); j <= std::min(k + reach, gaps - 1); ++j) {
      step = std::min(step, gap(j));
    }
    cells[k + 1] = cells[k] + (gap(k) < 1.8 * step ? 1 : std::min(std::rint(gap(k) / step), 4.0));
  }
  return cells;
}

bool find_even_rounding(const Series& tied, double total, double least_share, Recording& found) {
  const Tally& tally = *tied.tally;
  for (const bool whole : {false, true}) {
    const auto spacing =
        common_step(whole ? those(tally, [](Index) { return true; }) : tied, whole);
    if (!spacing) continue;
    Buffer<double> cells = cells_on(tally, *spacing);
    const Series sites = those(tally, [&](Index k) { return !std::isnan(cells[k]); });
    const double share = sites.total() / total;
    if (share < least_share || !spans_the_rest(sites, spacing->step)) continue;
    found.cells = std::move(cells);
    found.lattices.push_back({spacing->step, share});
    return true;
  }
  return false;
}

void find_rounding(const Tally& tally, double total, Recording& found) {
  const Series tied = those(tally, [&](Index k) { return tally.counts[k] > 1; });
  const auto [fine, coarse] = cell_widths(tied);
  const bool regular = coarse > 0 && spans_the_rest(tied, coarse);
  // Missing cells on an even lattice give widths of a whole number of steps, and few of those.
  const bool drifts =
      regular && coarse > 1.2 * fine && (misfit(coarse, fine) > 0.13 || coarse > 4.5 * fine);
  const double share = tied.total() / total;
  if (!drifts && find_even_rounding(tied, total, regular ? 0.9 * share : 0, found)) return;
  if (!regular) return;
  found.cells = drifting_cells(tally);
  found.lattices.push_back({coarse, share});
}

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
  for (Index level = 0; level <= length(found.lattices) && length(tally.values) > 2; ++level) {
    find_atoms(those(tally, [&](Index k) { return depth[k] == level; }), level > 0, found.atoms);
  }
  return found;
}

// Kernels of width r steps leave a ripple of 2 share exp(-2 π² r²). It makes no mode of its own if
// it bends less than the density does at its top. However coarse the step, it is kept to 0.5%, or
// somewhat more where few of the rows are on the lattice.
double comb_free_width(const Lattice& lattice, double scale) {
  constexpr double kLeastSteps = 0.55;
  const double bend = std::log(8 * kPi * kPi * lattice.share) + 2 * std::log(scale / lattice.step);
  return lattice.step * std::max(std::sqrt(std::clamp(bend / (2 * kPi * kPi), 0.0, 1.0)),
                                 kLeastSteps * std::pow(lattice.share, 0.25));
}

}  // namespace itl
