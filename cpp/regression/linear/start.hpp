// Two fits from which to climb, neither of which needs a width.
#pragma once

#include "regression/linear/design.hpp"

namespace itl::regression::linear {

// The M-scale of Welsch's loss: the s at which the mean of 1 - exp(-3 r² / 2s²) is half of the
// share of rows that `rank` coefficients leave spare. It is the deviation of normal residuals, and
// half of the rows cannot move it far. It is at least `least`.
double m_scale(const Vector& residuals, const Vector& weights, Index rank, double least,
               double guess);

struct Start : Plane {
  double scale = kInfinity;  // The M-scale.
};

// Least absolute deviations, roughly. The problem is convex, so even a coefficient that rests on a
// few rows comes out right, but far inputs can capture the fit.
Start least_absolute_deviations(const Design& design, const Vector& y, double least_scale,
                                Context& context);

// The S-estimate, which has the least M-scale, by the fast search of Salibián-Barrera and Yohai.
Start s_estimate(const Design& design, const Vector& y, double least_scale, Context& context);

}  // namespace itl::regression::linear
