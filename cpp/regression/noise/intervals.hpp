// Where a new sound target lies: normalised conformal prediction, with quantiles that follow the
// fit.
//
// Each held-out residual is divided by its deviation, (σ² s(x)² + e²)^½. The interval is the fit
// plus the query's deviation times two quantiles of those ratios. The quantiles are taken around a
// few knots along the fitted values, so the interval follows the noise's skew as well as its size.
#pragma once

#include "regression/noise/noise.hpp"

namespace itl::regression::noise {

// All that a fitted model keeps for its intervals. For each sampled row: its leave-one-out
// residual, that fit's standard error, the target, the weight, and the covariates. The last
// covariate must be the fitted value.
inline constexpr Index kHeldOutColumns = 4;  // Before the covariates.
Columns held_out_sample(const Targets& targets, const Residuals& residuals);

class Intervals {
 public:
  // `levels` are those of the covariates.
  Intervals(const MatrixView& held_out, const std::vector<Index>& levels, Context& context);

  Vector deviations(const MatrixView& covariates) const;  // Of the noise alone.

  // The lower and the upper ends, as two columns. `errors` are the fits' standard errors. If no
  // sound target is negative, the interval around a fit that is not negative ends at 0 or above.
  Columns ends(const MatrixView& covariates, const double* errors, double coverage) const;

 private:
  Noise noise_;
  Vector fitted_, ratios_, weights_;
  bool has_negatives_ = false;
};

}  // namespace itl::regression::noise
