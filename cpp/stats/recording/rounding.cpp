#include "stats/recording/rounding.hpp"

#include <numeric>
#include <optional>

#include "stats/quantile.hpp"
#include "stats/recording/copies.hpp"

namespace itl::stats {
namespace {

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

// Values that were rounded, converted and rounded again, as whole inches to whole centimetres, have
// gaps such as 2, 3, 2, 3. They are uneven one by one and even in pairs, and the counts are smooth.
bool find_double_rounding(const Tally& tally, double total, Recording& found) {
  const double *x = tally.values.data(), *counts = tally.counts.data();
  const auto alike = [](double a, double b, double ratio) {
    return std::min(a, b) > ratio * std::max(a, b);
  };
  // No limit here is a ratio of small whole numbers, where the units would decide a comparison.
  // Two sums of two random gaps are within this ratio 35 times in 100.
  constexpr double kPairRatio = 0.617, kPairChance = 0.35;
  constexpr double kEqual = 0.883;  // Gaps of 8 and 9 leave too little ripple to matter.
  double trials = 0, uneven = 0, by_chance = 0, even_pairs = 0, span = 0, shift = 0, drift = 0,
         held = 0;
  for (Index k = 2; k + 2 < length(tally.values); ++k) {
    if (*std::min_element(counts + k - 2, counts + k + 3) < 2) continue;
    ++trials;
    if (!alike(x[k] - x[k - 2], x[k + 2] - x[k], kPairRatio)) continue;
    ++even_pairs;
    uneven += !alike(x[k] - x[k - 1], x[k + 1] - x[k], kEqual);
    // A cell beside this one may just be empty, all the more if the rows come in pairs.
    by_chance += 0.005 + std::exp(-(counts[k - 1] + counts[k] + counts[k + 1]) / 6);
    span += (x[k + 1] - x[k - 1]) / 2;
    const double change = x[k - 1] - 2 * x[k] + x[k + 1];
    shift += std::abs(change);
    drift += change;
    held += counts[k];
  }
  if (held < total / 2 || std::abs(drift) > 0.347 * shift || even_pairs < 0.8 * trials ||
      uneven < std::max(0.15 * trials, 4.0) ||
      surprise(even_pairs, trials, kPairChance) < kConvincing / 2 ||
      surprise(uneven, even_pairs, by_chance / even_pairs) < kConvincing) {
    return false;
  }
  // Two lattices of one step may alternate, each with its own level of counts.
  Buffer<double> alternate;
  for (Index k = 0; k < length(tally.counts); k += 2) alternate.push_back(counts[k]);
  if (shows_copies(tally.counts) && shows_copies(alternate)) return false;
  found.cells.resize(tally.values.size());
  std::iota(found.cells.begin(), found.cells.end(), 0.0);
  // The values crowd together once in each period of the pattern, as they would on heaps.
  const double step = span / even_pairs, period = 2 * span / uneven;
  // A period as long as the density is wide makes no comb, and would only hold the width up.
  const double longest =
      std::max(2.0, total / *std::max_element(tally.counts.begin(), tally.counts.end()) / 2) * step;
  found.lattices = {{step, 1},
                    {std::min(period, longest), std::min(2 * (shift / uneven) / period, 1.0)}};
  return true;
}

}  // namespace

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

void find_rounding(const Tally& tally, double total, Recording& found) {
  if (find_double_rounding(tally, total, found)) return;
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

bool find_second_rounding(const Tally& tally, double total, Index level, std::vector<char>& depth,
                          Recording& found) {
  const auto spacing = common_step(
      those(tally, [&](Index k) { return depth[k] == level && tally.counts[k] > 1; }), false);
  const auto is_known = [&](const Lattice& known) {
    return std::abs(spacing->step / known.step - 1) < 0.023;
  };
  std::vector<Lattice>& lattices = found.lattices;
  if (!spacing || std::any_of(lattices.begin(), lattices.end(), is_known)) return false;
  if (level > 0 && spacing->step < 1.53 * lattices[level - 1].step) return false;
  const Buffer<double> cells = cells_on(tally, *spacing);
  const Series sites =
      those(tally, [&](Index k) { return depth[k] == level && !std::isnan(cells[k]); });
  const Lattice second{spacing->step, sites.total() / total};
  if (second.share < 0.05 || !spans_the_rest(sites, second.step)) return false;
  const auto coarser = [&](const Lattice& known) { return known.step > second.step; };
  lattices.insert(std::find_if(lattices.begin(), lattices.end(), coarser), second);
  for (const Index k : sites.positions) depth[k] = length(lattices);
  // The lattices interleave, so the cells keep their order only.
  for (Index k = 0; k < length(cells); ++k) found.cells[k] = depth[k] ? k : kOffLattice;
  return true;
}

}  // namespace itl::stats
