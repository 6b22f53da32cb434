// Finds heaps, which are evenly spaced values with excess rows, in the periodogram of the counts:
//
//   I(f) = |Σ_k count_k exp(2πi f value_k)|² / Σ_k count_k.
//
// Poisson's noise gives I a mean of 1, and copies raise it at every frequency. Heaps raise it only
// in lines, whose harmonics do not fade as those of true modes do. This covers round numbers, some
// rows rounded among others that are not, and rows rounded in two units.
#pragma once

#include "stats/recording/value_counts.hpp"

namespace itl::stats {

// Evenly spaced values that hold a share of the observations. A step of 0 means none.
struct Lattice {
  double step = 0, share = 0;
};

// The line that is hardest to smooth away. `step` is that of the column's rounding, or 0.
Lattice find_heaps(const ValueCounts& column, double step);

}  // namespace itl::stats
