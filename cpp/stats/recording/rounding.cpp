#include "stats/recording/rounding.hpp"

#include "stats/quantile.hpp"
#include "stats/recording/evidence.hpp"

namespace itl::stats {

double even_step(const Vector& gaps) {
  for (const double guess : {gaps[length(gaps) / 4], gaps[0]}) {
    double trials = 0, hits = 0, distance = 0, steps = 0;
    for (const double gap : gaps) {
      if (!(gap < kInfinity) || is_longer(gap, kFarGaps * guess)) break;
      ++trials;
      const double whole = std::rint(gap / guess);
      if (whole == 0 || std::abs(gap / guess - whole) > kGapError) continue;
      ++hits, distance += gap, steps += whole;
    }
    // A perfect fit is accepted however few the values are. The guess itself is no evidence.
    const bool perfect = hits == trials && hits > 0;
    const bool likely = !exceeds(kMostGaps * trials, hits) &&
                        binomial_evidence(hits - 1, trials - 1, 2 * kGapError) > kConvincing;
    if (perfect || likely) return distance / steps;
  }
  return 0;
}

double uneven_step(const ValueCounts& column, double far) {
  const double *x = column.values.data(), *counts = column.amounts.counts.data();
  double trials = 0, regular = 0;
  for (Index k = 2; k + 2 < column.size(); ++k) {
    if (*std::min_element(counts + k - 2, counts + k + 3) < 2) continue;
    ++trials;
    // Gaps such as 2, 3, 2, 3 are uneven one by one, and even in pairs.
    const auto [low, high] = std::minmax({x[k] - x[k - 2], x[k + 2] - x[k]});
    regular += is_longer(low, kSimilarGaps * high);
  }
  // The chance that two sums of two exponential gaps are that similar.
  const double margin = (1 - kSimilarGaps) / (1 + kSimilarGaps);
  const double chance = margin * (3 - margin * margin) / 2;
  if (exceeds(kMostGaps * trials, regular) ||
      binomial_evidence(regular, trials, chance) < kConvincing) {
    return 0;
  }
  Vector widths, masses;
  for (Index k = 0; k < column.size(); ++k) {
    const double width =
        std::min(k > 0 ? column.gap(k - 1) : far, k + 1 < column.size() ? column.gap(k) : far);
    if (counts[k] > 1 && is_longer(far, width))
      widths.push_back(width), masses.push_back(counts[k]);
  }
  return widths.empty() ? 0 : weighted_quantile(widths, masses, kCoarseCells);
}

}  // namespace itl::stats
