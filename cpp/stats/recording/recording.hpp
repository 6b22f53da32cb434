// What the ties in one column say about how it was recorded: rounding, heaps and atoms.
#pragma once

#include <optional>

#include "stats/recording/series.hpp"

namespace itl::stats {

// A value observed far more often than its neighbours, on no lattice of such values.
struct Atom {
  Index position;  // In the tally.
  double usual;    // The count that its neighbours suggest.
};

struct Recording {
  // From fine to coarse: the rounding, then any other rounding or heaps. Empty if unrounded.
  std::vector<Lattice> lattices;
  double cell = 0;  // Values on a lattice that are about this far apart have no cell between them.
  bool is_heaped = false;     // Then counts vary far more than Poisson's do, with no copies.
  std::vector<char> rounded;  // Whether each value is on a lattice. Empty if there is none.
  std::vector<Atom> atoms;    // Ascending.
};

// `resolution` is the step, if it is known; 0 says that the column as a whole was not rounded.
Recording read_recording(const Tally& tally, std::optional<double> resolution = {});

// The finest step to which ascending values were rounded, or 0.
double rounding_step(const double* ascending, Index count);

// The narrowest kernel that shows no comb on this lattice, for a density of this scale.
double comb_free_width(const Lattice& lattice, double scale);

}  // namespace itl::stats
