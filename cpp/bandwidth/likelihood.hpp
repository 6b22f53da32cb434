// The leave-one-out likelihood of a kernel width (the width paper's eq. 6), and its derivatives.
//
// Below, z = A⁻¹ (x_i - x_j) for the width A, and E averages over j with the weights
// w_j exp(-|z|² / 2), then over i with the weights w_i.
#pragma once

#include <optional>
#include <vector>

#include "engine/engine.hpp"
#include "engine/width.hpp"

namespace itl {

enum class Detail { kValue, kGradient, kHessian };

struct Evaluation {
  double value = 0;
  // E[z zᵀ], laid out like the width: its mean diagonal, its diagonal or its lower triangle.
  // It is the identity at a maximum, and eq. 10 multiplies the width by its Cholesky factor.
  std::vector<double> scatter;
  // Of the value in the logarithms of the widths, row-major. Not for full widths.
  std::vector<double> hessian;
};

// What the solvers climb.
class Criterion {
 public:
  virtual Evaluation evaluate(const Width& width, Detail detail, Context& context) = 0;

 protected:
  ~Criterion() = default;
};

// sum_i w_i log(sum_{j != i} w_j G(x_i - x_j) / (W - w_i)) / W.
class Likelihood final : public Criterion {
 public:
  // At least two rows. `weights` is one positive column, or has no columns for equal weights.
  Likelihood(Columns points, Columns weights, SumOptions options);

  const Columns& points() const { return engine_.points(); }
  const Columns& weights() const { return engine_.weights(); }  // Scaled to a mean of 1.

  Evaluation evaluate(const Width& width, Detail detail, Context& context) override;

 private:
  Engine engine_;
  SumOptions options_;
  double mean_log_others_;  // The mean of log(W - w_i).
};

}  // namespace itl
