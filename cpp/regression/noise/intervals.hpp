// Where a new sound target lies: normalised conformal prediction, with local quantiles.
//
// Each held-out residual is divided by its deviation, (σ² s(x)² + e²)^½. The interval is the fit
// plus the query's deviation times two quantiles of those ratios. The quantiles are taken around a
// few knots along the fitted values, so the interval follows the noise's skew as well as its size.
#pragma once

#include "regression/noise/noise.hpp"

namespace itl::regression::noise {

// All that a fitted model keeps for its intervals. For each sampled row: its leave-one-out
// residual, that fit's standard error, the target, the weight, and the covariates. The last
// covariate must be the fitted value. Rows that are surely not sound get no weight.
inline constexpr Index kHeldOutColumns = 4;  // Before the covariates.
Columns held_out_sample(const Targets& targets, const Residuals& residuals, const Vector& sound);

// The deviation of the noise alone, σ s(x).
Vector deviations(const MatrixView& held_out, const Covariates& at);

// The lower and the upper ends, as two columns. `errors` are the fits' standard errors. If no sound
// target is negative, an interval that holds 0 starts there.
Columns intervals(const MatrixView& held_out, const Covariates& at, const double* errors,
                  double coverage);

}  // namespace itl::regression::noise
