// What the ties in one column say about how it was recorded: rounding, heaps and atoms.
#pragma once

#include "stats/recording/findings.hpp"

namespace itl::stats {

Recording read_recording(const Tally& tally);

// The finest step to which ascending values were rounded, or 0.
double rounding_step(const double* ascending, Index count);

// No kernel or scale on rounded values is narrower than this many steps. A kernel that wide leaves
// a ripple of 0.5%.
inline constexpr double kLeastSteps = 0.55;
// The same for kernels that meet in pairs, as in the information potential, and so act √2 wider.
inline constexpr double kLeastPairedSteps = 0.4;

// The narrowest kernel that shows no comb on this lattice, for a density of this scale.
double comb_free_width(const Lattice& lattice, double scale);

}  // namespace itl::stats
