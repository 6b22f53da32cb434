#include "regression/rows.hpp"

#include "infra/simd.hpp"

namespace itl::regression {

Rows Rows::gather(const std::vector<Index>& positions) const {
  Rows result{x.gather(positions.data(), length(positions)), {}, {}};
  for (const Index i : positions) {
    result.y.push_back(y[i]);
    result.weights.push_back(weights[i]);
  }
  return result;
}

Vector Rows::residuals(const Vector& coefficients, Context& context) const {
  Vector result = times(x, coefficients, context);
  for (Index i = 0; i < count(); ++i) result[i] = y[i] - result[i];
  return result;
}

void Rows::refit(Vector& coefficients, const Vector& residuals, const Vector& row_weights,
                 Context& context) const {
  const Vector pull = transposed_times(x, product(residuals, row_weights), context);
  coefficients = moved(coefficients, Cholesky(gram(x, row_weights, context)).solve(pull));
}

Vector Rows::kernel_weights(const Vector& residuals, double width) const {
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

Vector product(Vector a, const Vector& b) {
  for (Index i = 0; i < length(a); ++i) a[i] *= b[i];
  return a;
}

Vector moved(Vector from, const Vector& step, double distance) {
  for (Index i = 0; i < length(from); ++i) from[i] += distance * step[i];
  return from;
}

double weighted_median(const Vector& values, const Vector& weights) {
  std::vector<std::pair<double, double>> pairs(values.size());
  for (Index i = 0; i < length(values); ++i) pairs[i] = {values[i], weights[i]};
  double wanted = 0.5 * total(weights) * (1 - 1e-12);  // Rounding must not decide an even split.
  auto begin = pairs.begin(), end = pairs.end();
  while (end - begin > 1) {
    const auto middle = begin + (end - begin) / 2;
    std::nth_element(begin, middle, end, [](auto& a, auto& b) { return a.first < b.first; });
    double below = 0;
    for (auto pair = begin; pair < middle; ++pair) below += pair->second;
    if (below >= wanted) {
      end = middle;
    } else {
      begin = middle;
      wanted -= below;
    }
  }
  return begin->first;
}

std::vector<Index> even_picks(const Vector& masses, Index count) {
  std::vector<Index> picks(count);
  const double spacing = total(masses) / count;
  double reached = masses[0];
  // The odd offset keeps the marks off the boundaries between rows of equal mass.
  for (Index k = 0, row = 0; k < count; ++k) {
    while (reached < (k + 0.4142) * spacing && row + 1 < length(masses)) reached += masses[++row];
    picks[k] = row;
  }
  return picks;
}

}  // namespace itl::regression
