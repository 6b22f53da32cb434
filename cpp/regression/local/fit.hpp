// KernelRegressor's fit: the estimate, turned into what predictions need.
#pragma once

#include "regression/local/estimate.hpp"

namespace itl::regression::local {

// A stack along one column, to be interpolated between ascending nodes.
struct Curve {
  Vector nodes, values, errors;
};

// A fit's squared standard error is `Average::variances` times the noise's variance under
// `held_out`, plus its squared bias.
struct Fit {
  Model model;  // Either this or the curve is empty.
  Curve curve;
  Columns held_out;  // As in noise/intervals.hpp, with the table's columns as the covariates.
  Vector widths;
  Vector margins;        // How far a fit is carried below each column's values, then above.
  double centre, unit;   // A target is centre + unit times the model's.
  double noise, spread;  // The deviations of the residuals and of the targets that were kept.
  Vector kept;           // The share of its weight that each row of the table kept.
};

// Finite input with at least one row of positive weight. `weights` may be null.
Fit fit(const MatrixView& table, const double* targets, const double* weights, const Layout& layout,
        const Options& options, Context& context);

}  // namespace itl::regression::local
