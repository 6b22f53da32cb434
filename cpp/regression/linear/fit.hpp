// Linear regression by maximum correntropy, averaged over widths.
//
// A candidate is a local maximum of Σ w_i exp(-(y_i - x_i · b - b0)² / 2h²) at some width h. The
// fit is the average of the candidates, weighted by the likelihood of their residuals.
#pragma once

#include "infra/buffer.hpp"
#include "infra/parallel.hpp"
#include "infra/vectors.hpp"

namespace itl::regression::linear {

struct Settings {
  double bandwidth =
      0;  // If positive, the result is the maximum at this width nearest to that fit.
  bool intercept = true;
  Index max_iter = 0;
  double tol = 0;  // On the fitted values' root mean square change, in units of the scale.
};

struct Fit {
  // For each column, and then for the intercept. The errors and their degrees of freedom are NaN if
  // no row is spare.
  Vector coefficients, errors, freedoms, least_squares;
  double bandwidth = 0, scale = 0;
  Index iterations = 0;
  bool converged = true;
  // For prediction intervals, if a row is spare. The fitted value at x has the standard error
  // |(x - centres, 1) root|, and `held_out` is as in noise/intervals.hpp.
  Vector centres;
  Columns root, held_out;
};

// All values are finite. `weights` is null or non-negative, and not all zero. `covariates` describe
// the same rows, and the noise's size may depend on them.
Fit fit(const MatrixView& x, const double* y, const double* weights, const MatrixView& covariates,
        const Settings& settings, Context& context);

// Whether each row lies within three scales of the fit.
void mark_inliers(const MatrixView& x, const double* y, const Fit& fit, bool* mask);

}  // namespace itl::regression::linear
