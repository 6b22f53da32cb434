// What is read of a column, and what it is read from.
#pragma once

#include <vector>

#include "infra/buffer.hpp"

namespace itl::stats {

// A column's distinct values in ascending order, and how often each was observed.
struct Tally {
  Buffer<double> values;
  Buffer<double> counts;
};

// Evenly spaced values that hold a share of the observations.
struct Lattice {
  double step;
  double share;
};

// A value observed far more often than its neighbours, on no lattice of such values.
struct Atom {
  Index position;  // In the tally.
  double usual;    // The count that its neighbours suggest.
};

struct Recording {
  // From fine to coarse: the rounding, then any other rounding or heaps. Empty if unrounded.
  std::vector<Lattice> lattices;
  // Each rounded value's cell, and NaN for the others. Empty if there is no lattice.
  Buffer<double> cells;
  std::vector<Atom> atoms;
};

}  // namespace itl::stats
