// Linear regression by maximum correntropy.
#pragma once

#include "infra/parallel.hpp"
#include "regression/linear/problem.hpp"

namespace itl::regression {

// Maximises the sum of weights[i] exp(-(y[i] - x[i] · b - b0)² / 2 bandwidth²), climbing from a
// start that outliers cannot capture. With an automatic bandwidth, the sum omits a detached cluster
// that the other rows contradict. All values are finite; `weights` is null or non-negative, and not
// all zero.
Fit fit(const MatrixView& x, const double* y, const double* weights, const Settings& settings,
        Context& context);

// Whether each row lies within three scales of the fit.
void mark_inliers(const MatrixView& x, const double* y, const Fit& fit, bool* mask);

}  // namespace itl::regression
