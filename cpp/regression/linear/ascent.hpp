// Correntropy, Σ w_i exp(-r_i² / 2h²), and the climb to its nearest maximum at a fixed width h.
#pragma once

#include "regression/linear/design.hpp"

namespace itl::regression::linear {

// The terms of that sum.
Vector kernel_weights(const Vector& weights, const Vector& residuals, double width);

// The factor of minus its Hessian, times h².
stats::Cholesky curvature_of(const Design& design, const Vector& kernels, const Vector& residuals,
                             double width, Context& context);

struct Maximum : Plane {
  Vector kernels;
  Index iterations = 0;
  bool converged = false;
};

// Newton's method, which keeps a Hessian for as long as the steps shrink fast. Where the criterion
// is not concave or a step fails to raise it, reweighted least squares, which always does, with its
// step doubled while that pays. It stops once the fitted values' root mean square change is below
// `tolerance`.
Maximum ascend(const Design& design, Plane start, double width, double tolerance, Index max_iter,
               Context& context);

}  // namespace itl::regression::linear
