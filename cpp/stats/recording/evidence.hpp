// Whether a pattern in a column is more than chance.
#pragma once

#include <cmath>
#include <vector>

#include "infra/sampling.hpp"
#include "stats/tuning.hpp"

namespace itl::stats {

// Every position below `count`, or some that are the same counted from either end.
inline std::vector<Index> mirrored_sample(Index count) {
  std::vector<Index> picks(std::min(count, kMostSampled));
  for (Index k = 0; k < length(picks); ++k) {
    const Index pick = scattered(k / 2, count / 2);
    picks[k] = count <= kMostSampled ? k : k % 2 ? count - 1 - pick : pick;
  }
  return picks;
}

// Minus the logarithm of Chernoff's bound on so many hits, if each trial hits by `chance`.
inline double surprise(double hits, double trials, double chance) {
  if (!(hits > chance * trials)) return 0;
  const double misses = trials - hits;
  return hits * std::log(hits / (trials * chance)) +
         (misses > 0 ? misses * std::log(misses / (trials * (1 - chance))) : 0);
}

}  // namespace itl::stats
