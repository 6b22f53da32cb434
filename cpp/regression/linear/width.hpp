// The automatic bandwidth.
#pragma once

#include "regression/linear/weighted_rows.hpp"

namespace itl::regression {

// A wide kernel lets the outliers pull the fit, and a narrow one takes it away from the inliers'
// least squares. This is the width at which the squares of those two shifts add up to least.
// `scatter` is the inliers' Gram matrix, up to a factor.
double choose_width(const WeightedRows& rows, const Vector& residuals, double scale,
                    const Cholesky& scatter, Context& context);

}  // namespace itl::regression
