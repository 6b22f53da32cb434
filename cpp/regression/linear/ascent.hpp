// The climb to the nearest maximum of correntropy, at a fixed width.
#pragma once

#include <optional>

#include "regression/linear/problem.hpp"
#include "regression/linear/weighted_rows.hpp"

namespace itl::regression {

struct Maximum {
  Estimate fit;
  double width = 0;
  Index iterations = 0;
  bool converged = false;
  Vector residuals, weights;          // The rows', with their kernels in the weights.
  std::optional<Cholesky> curvature;  // From the last steps.
};

// Newton's method, keeping each Hessian for as long as the steps shrink fast. Where the criterion
// is not concave or a step fails to raise it, reweighted least squares, which always does. An
// even table's Hessian is taken in single precision, which does not move the maximum.
Maximum ascend(const WeightedRows& rows, const Estimate& start, Vector residuals, double width,
               bool is_even, Stopping stopping, Context& context);

}  // namespace itl::regression
