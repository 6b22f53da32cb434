// The data's own scale, and the rule of thumb that starts a climb.
#pragma once

#include "engine/width.hpp"

namespace itl {

// The weighted standard deviations as a width: their root mean square, one per column, or the
// Cholesky factor of the covariance. Throws Degenerate if that width would be singular.
Width spread_of(const Columns& points, const Columns& weights, Shape shape);

// The standard deviation of the normal density that is as high as this column's typically is.
// Far values do not move it, and for separate modes it is of the size of one mode. `values` are
// distinct and ascending; no `masses` mean equal ones.
double local_scale(const Buffer<double>& values, const Buffer<double>& masses);

// Whether some column's kurtosis is beyond what so many normal rows would show.
bool has_heavy_tails(const Columns& points, const Columns& weights, double rows);

// The width that minimises the integrated squared error if the rows are normal.
Width normal_reference(Width spread, double rows);

}  // namespace itl
