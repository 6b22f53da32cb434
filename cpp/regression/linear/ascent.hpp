// The climb to the nearest maximum of correntropy, at a fixed width.
#pragma once

#include "regression/linear/problem.hpp"
#include "regression/linear/weighted_rows.hpp"

namespace itl::regression {

// Newton's method, keeping each Hessian for as long as the steps shrink fast. Where the criterion
// is not concave or a step fails to raise it, reweighted least squares, which always does.
Fit ascend(const WeightedRows& rows, const Estimate& start, double width, Stopping stopping,
           Context& context);

}  // namespace itl::regression
