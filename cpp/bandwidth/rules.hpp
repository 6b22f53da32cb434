// Rules of thumb: the data's own scale, times a factor for the sample's size.
#pragma once

#include "bandwidth/likelihood.hpp"

namespace itl::bandwidth {

// The weighted standard deviations as a width: their root mean square, one per column, or the
// Cholesky factor of the covariance. Throws Degenerate if that width would be singular.
Width spread_of(const Columns& points, const Columns& weights, Shape shape);

// The width that minimises the integrated squared error if the rows are normal.
Width normal_reference(Width spread, double rows);

enum class Rule { kScott, kSilverman };

// As SciPy has them, with the unbiased covariance. Throws Degenerate.
Width rule_of_thumb(Rule rule, const Columns& points, const Columns& weights, Shape shape);

}  // namespace itl::bandwidth
