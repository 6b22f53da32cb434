#include "regression/linear/ascent.hpp"

#include <optional>

namespace itl::regression {
namespace {

constexpr double kRounding = 1e-14;  // A change below this share of a value's size is rounding.
constexpr int kMostStalls = 10;      // Steps that neither shrink nor raise the criterion.

}  // namespace

Fit ascend(const WeightedRows& rows, const Estimate& start, double width, Stopping stopping,
           Context& context) {
  Fit fit{start.coefficients, width, start.scale, 0, false};
  Vector residuals = rows.residuals(fit.coefficients, context);
  Vector weights = rows.kernel_weights(residuals, width);
  const double tolerance = std::max(stopping.tol * std::min(start.scale, width), kSmallestScale);
  std::optional<Cholesky> curvature;
  double last_gain = kInfinity;
  bool newton = true;
  int stalls = 0;
  while (!fit.converged && fit.iterations++ < stopping.max_iter) {
    if (newton && !curvature) {
      Vector bends = weights;
      for (Index i = 0; i < rows.count(); ++i) {
        if (bends[i] > 0) bends[i] *= 1 - residuals[i] / width * (residuals[i] / width);
      }
      newton = curvature.emplace(gram(rows.x, bends, context)).is_definite();
    }
    if (!newton) curvature.emplace(gram(rows.x, weights, context));
    const Vector pull = transposed_times(rows.x, product(weights, residuals), context);
    const Vector step = curvature->solve(pull);
    const double gain = dot(step, pull), before = total(weights);
    Vector coefficients = plus(fit.coefficients, step);
    Vector new_residuals = rows.residuals(coefficients, context);
    Vector new_weights = rows.kernel_weights(new_residuals, width);
    // Rounding in the residuals hides a change of the criterion below this.
    const double noise = before * (1e-12 + 0.1 * kSmallestScale / width);
    if (newton && !(total(new_weights) >= before - noise)) {
      newton = false;
      continue;
    }
    stalls += gain > 0.25 * last_gain && total(new_weights) <= before * (1 + kRounding);
    fit.coefficients = std::move(coefficients);
    residuals = std::move(new_residuals);
    weights = std::move(new_weights);
    const double sizes = dot(product(weights, residuals), residuals) +
                         before * dot(fit.coefficients, fit.coefficients);
    fit.converged = stalls > kMostStalls ||
                    gain <= tolerance * tolerance * before + kRounding * kRounding * sizes;
    if (!newton || gain > 0.05 * last_gain) curvature.reset();
    newton = true;
    last_gain = gain;
  }
  fit.iterations = std::min(fit.iterations, stopping.max_iter);
  return fit;
}

}  // namespace itl::regression
