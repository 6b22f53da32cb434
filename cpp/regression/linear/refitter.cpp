#include "regression/linear/refitter.hpp"

namespace itl::regression {

void Refitter::step(Vector& coefficients, Vector& residuals, const Vector& weights) {
  if (is_exact_) factor_.emplace(gram(x_, weights, context_));
  const Vector pull = transposed_times(x_, product(residuals, weights), context_);
  const Vector direction = factor_->solve(pull), change = times(x_, direction, context_);
  const double curvature = dot(product(change, weights), change);
  const double stride = !is_exact_ && curvature > 0 ? dot(pull, direction) / curvature : 1;
  coefficients = plus(std::move(coefficients), direction, stride);
  residuals = plus(std::move(residuals), change, -stride);
}

}  // namespace itl::regression
