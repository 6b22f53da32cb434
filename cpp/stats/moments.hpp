// Weighted moments of columns, in any units. `weights` is one positive column, or has none.
#pragma once

#include "infra/buffer.hpp"
#include "infra/vectors.hpp"

namespace itl::stats {

// Whether widths in proportion to this range, and their reciprocals, fit in float64.
bool is_in_range(double range);

// Infinite for a column that is not in range.
Vector standard_deviations(const Columns& points, const Columns& weights);

struct CovarianceFactor {
  Vector lower;     // Cholesky's, row-major.
  Index dependent;  // The first column that is a linear function of those before it, or -1.
};

// No column may be constant, or out of range.
CovarianceFactor covariance_factor(const Columns& points, const Columns& weights);

// Over the columns; 3 for a normal one.
double largest_kurtosis(const Columns& points, const Columns& weights);

}  // namespace itl::stats
