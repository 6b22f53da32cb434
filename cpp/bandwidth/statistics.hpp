// Small statistics that the guards share.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "engine/sampling.hpp"

namespace itl {

// The lower quantile of at least one value.
inline double quantile(std::vector<double> values, double share) {
  const auto nth = values.begin() + static_cast<Index>(share * (length(values) - 1));
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

// Minus the logarithm of Chernoff's bound on so many hits, if each trial hits by `chance`.
inline double surprise(double hits, double trials, double chance) {
  if (!(hits > chance * trials)) return 0;
  const double misses = trials - hits;
  return hits * std::log(hits / (trials * chance)) +
         (misses > 0 ? misses * std::log(misses / (trials * (1 - chance))) : 0);
}

// value_at(k) for every k below `count`, or for `most` scattered ones.
template <class ValueAt>
std::vector<double> sample_of(Index count, Index most, ValueAt value_at) {
  std::vector<double> sample(std::min(count, most));
  for (Index k = 0; k < length(sample); ++k) {
    sample[k] = value_at(count <= most ? k : scattered(k, count));
  }
  return sample;
}

}  // namespace itl
