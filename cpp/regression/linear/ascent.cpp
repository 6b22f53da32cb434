#include "regression/linear/ascent.hpp"

namespace itl::regression {
namespace {

constexpr double kRounding = 1e-14;  // A change below this share of a value's size is rounding.
constexpr int kMostStalls = 10;      // Steps that neither shrink nor raise the criterion.

}  // namespace

Maximum ascend(const WeightedRows& rows, const Estimate& start, Vector residuals, double width,
               bool is_even, Stopping stopping, Context& context) {
  Estimate fit = start;
  Index iterations = 0;
  bool converged = false;
  Vector weights = rows.kernel_weights(residuals, width);
  const double tolerance = std::max(stopping.tol * std::min(start.scale, width), kSmallestScale);
  std::optional<Cholesky> curvature;
  double last_gain = kInfinity;
  bool newton = true, is_stale = true;
  int stalls = 0;
  while (!converged && iterations++ < stopping.max_iter) {
    if (newton && is_stale) {
      const Vector parts = bends(weights, residuals, width);
      newton =
          curvature.emplace((is_even ? rough_gram : gram)(rows.x(), parts, context)).is_definite();
    }
    if (!newton) curvature.emplace(gram(rows.x(), weights, context));
    const Vector pull = transposed_times(rows.x(), product(weights, residuals), context);
    const Vector step = curvature->solve(pull);
    const double gain = dot(step, pull), before = total(weights);
    Vector coefficients = plus(fit.coefficients, step);
    Vector new_residuals = rows.residuals(coefficients, context);
    Vector new_weights = rows.kernel_weights(new_residuals, width);
    // Rounding in the residuals hides a change of the criterion below this.
    const double noise = before * (1e-12 + 0.1 * kSmallestScale / width);
    if (newton && !(total(new_weights) >= before - noise)) {
      newton = false;
      is_stale = true;
      continue;
    }
    stalls += gain > 0.25 * last_gain && total(new_weights) <= before * (1 + kRounding);
    fit.coefficients = std::move(coefficients);
    residuals = std::move(new_residuals);
    weights = std::move(new_weights);
    const double sizes = dot(product(weights, residuals), residuals) +
                         before * dot(fit.coefficients, fit.coefficients);
    converged = stalls > kMostStalls ||
                gain <= tolerance * tolerance * before + kRounding * kRounding * sizes;
    is_stale = !newton || gain > 0.05 * last_gain;
    newton = true;
    last_gain = gain;
  }
  return {std::move(fit),
          width,
          std::min(iterations, stopping.max_iter),
          converged,
          std::move(residuals),
          std::move(weights),
          std::move(curvature)};
}

}  // namespace itl::regression
