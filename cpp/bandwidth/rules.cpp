#include "bandwidth/rules.hpp"

#include <cmath>

#include "bandwidth/degenerate.hpp"
#include "stats/counts.hpp"
#include "stats/moments.hpp"

namespace itl::bandwidth {

Width spread_of(const Columns& points, const Columns& weights, Shape shape) {
  const Index d = points.cols();
  const Vector deviations = stats::standard_deviations(points, weights);
  const double widest = largest_magnitude(deviations);
  for (Index a = 0; a < d; ++a) {
    if (deviations[a] == kInfinity) throw Degenerate{Degenerate::kRange, a};
  }
  if (widest == 0) throw Degenerate{Degenerate::kConstant, d == 1 ? 0 : -1};
  if (shape == Shape::kScalar) {
    const Vector relative = scaled(deviations, 1 / widest);
    return {shape, d, {widest * std::sqrt(dot(relative, relative) / d)}};
  }
  for (Index a = 0; a < d; ++a) {
    if (deviations[a] == 0) throw Degenerate{Degenerate::kConstant, a};
  }
  if (shape == Shape::kDiagonal) return {shape, d, deviations};
  const stats::CovarianceFactor factor = stats::covariance_factor(points, weights);
  if (factor.dependent >= 0) throw Degenerate{Degenerate::kSingular, factor.dependent};
  return {shape, d, factor.lower};
}

Width normal_reference(Width spread, double rows) {
  const double d = spread.dims;
  spread.values = scaled(spread.values, std::pow(4 / ((d + 2) * rows), 1 / (d + 4)));
  return spread;
}

Width rule_of_thumb(Rule rule, const Columns& points, const Columns& weights, Shape shape) {
  const Index n = points.rows(), d = points.cols();
  const stats::Amounts amounts = stats::amounts_of(weights.col(0), weights.rows());
  Columns masses(n, weights.cols());
  for (Index i = 0; weights.cols() && i < n; ++i) masses(i, 0) = amounts.mass(i);
  const double size = stats::sample_size(amounts, n);
  if (size <= 1) throw Degenerate{Degenerate::kConstant, d == 1 ? 0 : -1};
  Width width = spread_of(points, masses, shape);
  width.values = scaled(width.values, std::sqrt(size / (size - 1)));
  if (rule == Rule::kSilverman) return normal_reference(width, size);
  return {shape, d, scaled(width.values, std::pow(size, -1.0 / (d + 4)))};
}

}  // namespace itl::bandwidth
