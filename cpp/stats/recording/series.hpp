// Views of a column's tally, which the searches for rounding, heaps and atoms share.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "infra/sampling.hpp"
#include "stats/quantile.hpp"
#include "stats/recording/findings.hpp"

namespace itl::stats {

constexpr double kOffLattice = std::numeric_limits<double>::quiet_NaN();
constexpr Index kMostSampled = 512;
// A pattern is believed once chance would produce it less than once in e^11, or 60,000, times.
constexpr double kConvincing = 10.9;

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

// Minus the logarithm of Chernoff's bound on so many hits, if each trial hits by `chance`.
inline double surprise(double hits, double trials, double chance) {
  if (!(hits > chance * trials)) return 0;
  const double misses = trials - hits;
  return hits * std::log(hits / (trials * chance)) +
         (misses > 0 ? misses * std::log(misses / (trials * (1 - chance))) : 0);
}

// How far a distance is from a whole number of steps, in steps.
inline double misfit(double distance, double step) {
  return std::abs(distance / step - std::rint(distance / step));
}

}  // namespace itl::stats
