// What the ties in one column say about how it was recorded: rounding, heaps and atoms.
#pragma once

#include <vector>

#include "infra/buffer.hpp"

namespace itl {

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

Recording read_recording(const Tally& tally);

// The narrowest kernel that shows no comb on this lattice, for a density of this scale.
double comb_free_width(const Lattice& lattice, double scale);

}  // namespace itl
