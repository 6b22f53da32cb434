#include "stats/recording/rounding.hpp"

namespace itl::stats {

double even_step(const Vector& gaps) {
  const double common = gaps[length(gaps) / 4];
  for (const auto& [guess, tolerance] :
       {std::pair(common, kExactFit), {common, kLooseFit}, {gaps[0], kExactFit}}) {
    double trials = 0, hits = 0, distance = 0, steps = 0;
    for (const double gap : gaps) {
      if (!(gap < std::min(kFarGaps, 0.5 / tolerance) * guess)) break;
      ++trials;
      if (gap < guess / 2 || misfit(gap, guess) > tolerance) continue;
      ++hits, distance += gap, steps += std::rint(gap / guess);
    }
    // A perfect fit is accepted however few the values are.
    const bool perfect = tolerance == kExactFit && hits == trials && hits > 0;
    const bool likely =
        hits >= kMostGaps * trials && surprise(hits - 1, trials - 1, 2 * tolerance) > kConvincing;
    if (perfect || likely) return distance / steps;
  }
  return 0;
}

std::vector<Lattice> uneven_cells(const Tally& tally, double even, double far) {
  const auto alike = [](double a, double b, double ratio) {
    return std::min(a, b) > ratio * std::max(a, b);
  };
  const double *x = tally.values.data(), *counts = tally.amounts.counts.data();
  double trials = 0, regular = 0, uneven = 0, span = 0, shift = 0, drift = 0;
  for (Index k = 2; k + 2 < tally.size(); ++k) {
    if (*std::min_element(counts + k - 2, counts + k + 3) < 2) continue;
    ++trials;
    // Gaps such as 2, 3, 2, 3 are uneven one by one, and even in pairs.
    if (!alike(x[k] - x[k - 2], x[k + 2] - x[k], kSimilarGaps)) continue;
    ++regular;
    span += (x[k + 1] - x[k - 1]) / 2;
    if (*std::min_element(counts + k - 1, counts + k + 2) < kWellFilled ||
        alike(tally.gap(k - 1), tally.gap(k), kEqualGaps)) {
      continue;
    }
    ++uneven;
    shift += std::abs(tally.gap(k) - tally.gap(k - 1));
    drift += tally.gap(k) - tally.gap(k - 1);
  }
  // The chance that two sums of two random gaps are similar.
  const double margin = (1 - kSimilarGaps) / (1 + kSimilarGaps);
  const double chance = margin * (3 - margin * margin) / 2;
  if (regular < kMostGaps * trials || surprise(regular, trials, chance) < kConvincing) return {};

  if (uneven > kUnevenGaps * regular && uneven > 2 &&
      std::abs(drift) < kUnevenGaps * shift + 2 * shift / uneven) {
    // The values crowd together once in each period of the pattern, as they would on heaps.
    const double period = 2 * span / uneven;
    return {{span / regular, 1}, {period, std::min(2 * (shift / uneven) / period, 1.0)}};
  }
  Vector widths, masses;
  for (Index k = 0; k < tally.size(); ++k) {
    const double width =
        std::min(k > 0 ? tally.gap(k - 1) : far, k + 1 < tally.size() ? tally.gap(k) : far);
    if (counts[k] > 1 && width < far) widths.push_back(width), masses.push_back(counts[k]);
  }
  const double coarse = widths.empty() ? 0 : weighted_quantile(widths, masses, kCoarseCells);
  return kEqualGaps * coarse > even ? std::vector<Lattice>{{coarse, 1}} : std::vector<Lattice>{};
}

}  // namespace itl::stats
