// The data's own scale, and the rule of thumb that starts a climb.
#pragma once

#include "engine/width.hpp"

namespace itl {

// The weighted standard deviations as a width: their root mean square, one per column, or the
// Cholesky factor of the covariance. Throws Degenerate if that width would be singular.
Width spread_of(const Columns& points, const Columns& weights, Shape shape);

// Over the columns; 3 for a normal one.
double largest_kurtosis(const Columns& points, const Columns& weights);

// Throws unless widths in proportion to this range, and their reciprocals, fit in float64.
void check_range(double range);

// The width that minimises the integrated squared error if the rows are normal.
Width normal_reference(Width spread, double rows);

}  // namespace itl
