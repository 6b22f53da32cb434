// Finds the step to which all of a column's values were rounded, from their gaps.
#pragma once

#include "infra/vectors.hpp"
#include "stats/recording/value_counts.hpp"

namespace itl::stats {

// The step of which most of these ascending gaps are multiples, or 0.
double even_step(const Vector& gaps);

// Significant digits, the logarithm of rounded values, and rounding before and after a change of
// unit leave cells of unequal widths that are still far more regular than random gaps. Returns a
// high quantile of those widths, or 0. A gap of `far` or more is no cell.
double uneven_step(const ValueCounts& column, double far);

}  // namespace itl::stats
