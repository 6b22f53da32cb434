// The data's own scale, and the rule of thumb that starts a climb.
#pragma once

#include "engine/width.hpp"

namespace itl {

// The weighted standard deviations as a width: their root mean square, one per column, or the
// Cholesky factor of the covariance. Throws Degenerate if that width would be singular.
Width spread_of(const Columns& points, const Columns& weights, Shape shape);

// The width that minimises the integrated squared error if the rows are normal.
Width normal_reference(Width spread, double rows);

}  // namespace itl
