#include "regression/linear/ascent.hpp"

#include <optional>

#include "infra/simd.hpp"

namespace itl::regression::linear {
namespace {

constexpr double kRounding = 1e-14;   // A change below this share of a value's size is rounding.
constexpr double kFastShrink = 0.05;  // Of a step's squared length over the last one's.
constexpr int kMostStalls = 10;       // Steps that neither shrink fast nor raise the criterion.

}  // namespace

Vector kernel_weights(const Vector& weights, const Vector& residuals, double width) {
  Vector result(weights.size());
  const double inverse = 1 / width;
  for (Index i = 0, n = length(weights); i < n; i += simd::kLanes) {
    const simd::Vec z = simd::load_first(&residuals[i], n - i) * inverse;
    // Kernels below 1e-100 would only fill the Gram matrix with slow subnormal numbers.
    const simd::Vec kernel = z * z < 460 ? simd::exp(-0.5 * z * z) : simd::Vec{};
    simd::store_first(&result[i], kernel * simd::load_first(&weights[i], n - i), n - i);
  }
  return result;
}

stats::Cholesky curvature_of(const Design& design, const Vector& kernels, const Vector& residuals,
                             double width, Context& context) {
  Vector bends = scaled(residuals, 1 / width);
  for (Index i = 0; i < length(bends); ++i) bends[i] = kernels[i] * (1 - bends[i] * bends[i]);
  return stats::Cholesky(gram(design.x, bends, context));
}

Maximum ascend(const Design& design, Plane start, double width, double tolerance, Index max_iter,
               Context& context) {
  const auto at = [&](Plane plane) {
    Vector kernels = kernel_weights(design.weights, plane.residuals, width);
    return Maximum{std::move(plane), std::move(kernels)};
  };
  Maximum fit = at(std::move(start));
  std::optional<stats::Cholesky> curvature;
  double last_gain = kInfinity;
  for (Index iteration = 1, stalls = 0; !fit.converged && iteration <= max_iter; ++iteration) {
    if (!curvature) curvature = curvature_of(design, fit.kernels, fit.residuals, width, context);
    const Vector forces = product(fit.kernels, fit.residuals);
    const Vector pull = transposed_times(design.x, forces, context);
    const double before = total(fit.kernels);
    Vector step = curvature->solve(pull);
    Maximum next = at(design.moved(fit, step, context));
    const bool failed =
        !(curvature->is_definite() && total(next.kernels) >= before * (1 - 100 * kRounding));
    if (failed) {
      step = stats::Cholesky(gram(design.x, fit.kernels, context)).solve(pull);
      next = at(design.moved(fit, step, context));
      for (double multiple = 2;; multiple *= 2) {
        Maximum farther = at(design.moved(fit, scaled(step, multiple), context));
        if (!(total(farther.kernels) > total(next.kernels) * (1 + kRounding))) break;
        next = std::move(farther);
      }
    }
    const double gain = dot(step, pull);
    const double rounding = kRounding * kRounding * dot(forces, fit.residuals);
    if (failed || gain > kFastShrink * last_gain) {
      curvature.reset();
      stalls += total(next.kernels) <= before * (1 + kRounding);
    }
    fit = std::move(next);
    fit.iterations = iteration;
    fit.converged = stalls > kMostStalls || gain <= tolerance * tolerance * before + rounding;
    last_gain = gain;
  }
  return fit;
}

}  // namespace itl::regression::linear
