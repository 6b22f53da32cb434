#include "regression/linear/weighted_rows.hpp"

#include <cmath>

#include "infra/simd.hpp"

namespace itl::regression {

WeightedRows WeightedRows::gather(const std::vector<Index>& positions) const {
  WeightedRows result;
  result.set_x(x().gather(positions.data(), length(positions)));
  for (const Index i : positions) {
    result.y.push_back(y[i]);
    result.weights.push_back(weights[i]);
  }
  return result;
}

Vector WeightedRows::residuals(const Vector& coefficients, Context& context) const {
  Vector result = times(x(), coefficients, context);
  for (Index i = 0; i < count(); ++i) result[i] = y[i] - result[i];
  return result;
}

void WeightedRows::refit(Vector& coefficients, const Vector& residuals, const Vector& row_weights,
                         Context& context) const {
  const Vector pull = transposed_times(x(), product(residuals, row_weights), context);
  coefficients = plus(coefficients, Cholesky(gram(x(), row_weights, context)).solve(pull));
}

Vector WeightedRows::kernel_weights(const Vector& residuals, double width) const {
  Vector result(count());
  const double inverse = 1 / width;
  for (Index i = 0, n = count(); i < n; i += simd::kLanes) {
    const simd::Vec z = simd::load_first(&residuals[i], n - i) * inverse;
    // Weights below 1e-100 would only fill the Gram matrix with slow subnormal numbers.
    const simd::Vec kernel = z * z < 460 ? simd::exp(-0.5 * z * z) : simd::Vec{};
    simd::store_first(&result[i], kernel * simd::load_first(&weights[i], n - i), n - i);
  }
  return result;
}

Vector within(Vector weights, const Vector& residuals, double limit) {
  for (Index i = 0; i < length(weights); ++i)
    weights[i] = std::abs(residuals[i]) <= limit ? weights[i] : 0;
  return weights;
}

Vector bends(Vector weights, const Vector& residuals, double width) {
  const double inverse = 1 / width;
  for (Index i = 0, n = length(weights); i < n; i += simd::kLanes) {
    const simd::Vec z = simd::load_first(&residuals[i], n - i) * inverse;
    const simd::Vec weight = simd::load_first(&weights[i], n - i);
    simd::store_first(&weights[i], weight > 0 ? weight * (1 - z * z) : simd::Vec{}, n - i);
  }
  return weights;
}

}  // namespace itl::regression
