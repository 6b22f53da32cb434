// KernelRegressor's fit, and its predictions.
#pragma once

#include "regression/local/bias.hpp"

namespace itl::regression::local {

struct Options {
  Vector widths;  // By column. None means that they are to be chosen.
  bool robust = true;
  bool adaptive = false;  // For one column of numbers.
};

// All that `predict` needs. Targets are in the units of Fit.
struct Model {
  Columns places;
  Vector weights, means;  // The means are without their offsets.
  Vector variances;       // Of the weighted sums of targets.
  Biases biases;
  Vector offsets;  // Of the levels, by axis.
};

// An adaptive fit, to be interpolated between ascending nodes.
struct Curve {
  Vector nodes;
  Predictions at;
};

struct Fit {
  Model model;  // Either this or the curve is empty.
  Curve curve;
  Vector widths;
  Vector margins;        // How far a fit is carried below each column's values, then above.
  double centre, unit;   // A target is centre + unit times the model's.
  double noise, spread;  // The deviations of the residuals and of the targets that were kept.
  Vector kept;           // The share of its weight that each row of the table kept.
};

// Finite input with at least one row of positive weight. `weights` may be null.
Fit fit(const MatrixView& table, const double* targets, const double* weights, const Layout& layout,
        const Options& options, Context& context);

// In a gap, an error grows to `spread`.
Predictions predict(const Model& model, const Layout& layout, const Vector& widths,
                    const MatrixView& table, bool with_errors, double spread, Context& context);

// Linear between the nodes, of which there is at least one, and constant beyond them.
void interpolate(const double* nodes, const double* values, Index count, const MatrixView& queries,
                 double* out, Context& context);

}  // namespace itl::regression::local
