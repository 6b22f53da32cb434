// The leave-one-out likelihood of a kernel width (the width paper's eq. 6), and its derivatives.
//
// Below, z = A⁻¹ (x_i - x_j) for the width A, and E averages over j with the weights
// w_j exp(-|z|² / 2), then over i with the weights w_i.
#pragma once

#include <optional>
#include <vector>

#include "bandwidth/derivatives.hpp"
#include "engine/engine.hpp"
#include "engine/width.hpp"
#include "infra/vectors.hpp"
#include "reflection/images.hpp"

namespace itl::bandwidth {

using engine::Shape, engine::SumOptions, engine::Width;
using reflection::Bounds;

struct Evaluation {
  double value = 0;
  // E[z zᵀ], laid out like the width: its mean diagonal, its diagonal or its lower triangle.
  // It is the identity at a maximum, and eq. 10 multiplies the width by its Cholesky factor.
  std::vector<double> scatter;
  // Of the value in the logarithms of the widths, row-major. Not for full widths.
  std::vector<double> hessian;
  // The rows whose density is mostly the background's: their number and their share of the weight.
  double rows_aside = 0, share_aside = 0;
};

// sum_i w_i log(sum_{j != i} w_j G(x_i - x_j) / (W - w_i)) / W.
class Likelihood {
 public:
  // At least two rows. `weights` is one positive column, or has no columns for equal weights.
  // Within bounds, G includes the mirror images. `twins`, if it has a column, is the weight that
  // stays at a row's place when the row is left out, as a multiple of the row's own.
  Likelihood(Columns points, Columns weights, SumOptions options, Bounds bounds = {},
             Columns twins = {});

  // Adds a constant density inside the logarithm, which bounds the pull of an isolated row. It
  // enters the moments as a neighbour with z zᵀ = I would, so eq. 10 still never goes downhill.
  void set_log_background(double log_density) { log_background_ = log_density; }

  // Adds a hyperbolic-secant prior: -share log cosh(log(width / wanted)) on each axis. It acts as
  // `share` rows for each real one, with a scatter between 0 and 2, so eq. 10 still applies.
  void set_prior(Width wanted, double share) { wanted_ = std::move(wanted), prior_share_ = share; }

  const Columns& points() const { return engine_.points(); }
  const Columns& weights() const { return engine_.weights(); }  // Scaled to a mean of 1.
  const Columns& twins() const { return twins_; }               // In the units of the weights.

  // An `rtol` that makes a pass much cheaper, and is enough to find the way. 0 if there is none.
  double rough_rtol() const;

  // `rtol` may loosen that of the sum options.
  Evaluation evaluate(const Width& width, Derivatives wanted, Context& context,
                      double rtol = 0) const;
  // The gradient's moments, accurate also where they are far below 1, as a solver does not need.
  Evaluation evaluate_scatter(const Width& width, Context& context) const;

 private:
  Evaluation sum_over_pairs(const Width& width, Derivatives wanted, double rtol, bool small_terms,
                            Context& context) const;

  Evaluation with_prior(const Width& width, Evaluation at) const;

  engine::Engine engine_;
  SumOptions options_;
  Bounds bounds_;
  Columns twins_;
  double mean_log_others_;  // The mean of log(W - w_i).
  double log_background_ = -kInfinity;
  Width wanted_;
  double prior_share_ = 0;
};

}  // namespace itl::bandwidth
