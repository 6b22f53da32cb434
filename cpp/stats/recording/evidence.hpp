// Whether a pattern in a column's gaps is more than chance.
#pragma once

#include <cmath>
#include <vector>

#include "infra/sampling.hpp"
#include "stats/tuning.hpp"

namespace itl::stats {

// Every position below `count`, or some that are the same counted from either end, so that a column
// and its negative are read alike.
inline std::vector<Index> mirrored_sample(Index count) {
  std::vector<Index> picks(std::min(count, kMostSampled));
  for (Index k = 0; k < length(picks); ++k) {
    const Index pick = scattered(k / 2, count / 2);
    picks[k] = count <= kMostSampled ? k : k % 2 ? count - 1 - pick : pick;
  }
  return picks;
}

// The binomial log likelihood ratio of so many hits against `chance`, or 0 if they are fewer than
// it gives. Their p-value is at most exp(-this), by Chernoff's bound.
inline double binomial_evidence(double hits, double trials, double chance) {
  if (!(hits > chance * trials)) return 0;
  const double misses = trials - hits;
  return hits * std::log(hits / (trials * chance)) +
         (misses > 0 ? misses * std::log(misses / (trials * (1 - chance))) : 0);
}

// `exceeds` for distances between recorded values, which may have passed through float32.
inline bool is_longer(double distance, double limit) { return distance > limit * (1 + kGapError); }

}  // namespace itl::stats
