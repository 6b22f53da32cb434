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
  // The rounding, then each coarser lattice on which values heap. Empty for unrounded values.
  std::vector<Lattice> lattices;
  // Each value's cell on the first lattice, or NaN off it. Empty if there is no lattice.
  Buffer<double> cells;
  std::vector<Atom> atoms;
};

Recording read_recording(const Tally& tally);

// The narrowest kernel that shows no comb on this lattice, for a density of this scale.
double comb_free_width(const Lattice& lattice, double scale);

}  // namespace itl
