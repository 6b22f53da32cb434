// What the ties in one column say about how it was recorded: rounding, heaps, atoms and copies.
#pragma once

#include <optional>

#include "infra/vectors.hpp"
#include "stats/recording/atoms.hpp"
#include "stats/recording/heaps.hpp"

namespace itl::stats {

// The evenly spaced values on which a column's rows gather.
struct Rounding {
  double step = 0;  // To which all values were rounded, or 0.
  Lattice heaps;

  double finest() const { return step > 0 ? step : heaps.step; }
  // The narrowest kernel that shows no comb, for a density of this scale.
  double narrowest(double scale) const;
};

// The column's counts, with each atom's cut down to what its neighbours suggest.
struct Recording : ValueCounts {
  Rounding rounding;
  double cell = 0;  // Rounded values that are about this far apart have no cell between them.
  std::vector<Atom> atoms;
  Vector kept;                   // The share of each value's count that is left, or empty.
  Buffer<double> twins;          // As `chance_twins` gives them, or empty.
  double unexplained_pairs = 0;  // The ordered pairs of observations that tie, but not by chance.
  bool is_barely_tied = true;    // Then every tie is taken for chance.

  bool is_rounded() const { return cell > 0; }
  bool is_heaped() const { return rounding.heaps.step > 0; }
  bool is_atom(Index k) const { return size() == 1 || (!kept.empty() && kept[k] < 1); }
};

// `resolution` is the step, if it is known; 0 says that the column was not rounded.
Recording read_recording(ValueCounts column, std::optional<double> resolution = {});

// The finest step to which ascending values were rounded, or 0.
double rounding_step(const double* ascending, Index count);

}  // namespace itl::stats
