// Finds the step to which all of a column's values were rounded, from their gaps.
#pragma once

#include "stats/recording/series.hpp"

namespace itl::stats {

// The step of which most of these ascending gaps are multiples, or 0.
double even_step(const Vector& gaps);

// Significant digits, the logarithm of rounded values, and rounding before and after a change of
// unit leave cells of unequal widths that are still far more regular than random values. Returns
// their step, then the period of any pattern in them; nothing if they are no coarser than `even`.
std::vector<Lattice> uneven_cells(const Tally& tally, double even, double far);

}  // namespace itl::stats
