#include "bandwidth/spread.hpp"

#include <cmath>
#include <stdexcept>

#include "bandwidth/degenerate.hpp"
#include "bandwidth/steps.hpp"
#include "infra/simd.hpp"

namespace itl {
namespace {

using simd::Vec;

// A column whose spread, given the earlier columns, is below this share of its own is dependent.
constexpr double kSingularShare = 1e-7;

template <class ValueAt>
double weighted_sum(const Columns& weights, Index n, ValueAt value_at) {
  Vec sum{};
  for (Index i = 0; i < n; i += simd::kLanes) {
    const Vec value = weights.cols() ? value_at(i) * simd::load(weights.col(0) + i) : value_at(i);
    sum += simd::first_lanes(n - i) ? value : Vec{};
  }
  return simd::sum(sum);
}

double total_weight(const Columns& weights, Index n) {
  return weights.cols() ? weighted_sum(weights, n, [](Index) { return simd::broadcast(1); }) : n;
}

// A column in units of its range, so that no square overflows or vanishes.
struct Standardised {
  const double* values;
  double origin, range, inverse, mean = 0;

  Standardised(const double* x, Index n) : values(x) {
    Vec low = simd::broadcast(x[n - 1]), high = low;
    for (Index i = 0; i < n; i += simd::kLanes) {
      const Vec value = simd::first_lanes(n - i) ? simd::load(x + i) : low;
      low = simd::min(low, value);
      high = simd::max(high, value);
    }
    origin = simd::smallest(low);
    range = simd::largest(high) - origin;
    inverse = range > 0 ? 1 / range : 0;
  }

  Vec operator()(Index i) const { return (simd::load(values + i) - origin) * inverse - mean; }
};

}  // namespace

void check_range(double range) {
  if (!(range <= 1e300) || (range > 0 && range < 1e-290)) {
    throw std::invalid_argument("each column's range must lie between 1e-290 and 1e300");
  }
}

Width spread_of(const Columns& points, const Columns& weights, Shape shape) {
  const Index n = points.rows(), d = points.cols();
  const double total = total_weight(weights, n);
  std::vector<Standardised> columns;
  const auto covariance = [&](Index a, Index b) {
    return weighted_sum(weights, n, [&](Index i) { return columns[a](i) * columns[b](i); }) / total;
  };
  Width spread{Shape::kDiagonal, d, {}};
  for (Index a = 0; a < d; ++a) {
    Standardised& column = columns.emplace_back(points.col(a), n);
    check_range(column.range);
    column.mean = weighted_sum(weights, n, column) / total;
    spread.values.push_back(std::sqrt(covariance(a, a)) * column.range);
  }
  const double widest = largest_entry(spread.values);
  if (widest == 0) throw Degenerate{Degenerate::kConstant, d == 1 ? 0 : -1};
  if (shape == Shape::kScalar) {
    const Step relative = scaled(spread.values, 1 / widest);
    return {shape, d, {widest * std::sqrt(dot(relative, relative) / d)}};
  }
  for (Index a = 0; a < d; ++a) {
    if (spread.values[a] == 0) throw Degenerate{Degenerate::kConstant, a};
  }
  if (shape == Shape::kDiagonal) return spread;

  // Eq. 10's step from the ranges, with the covariance as the scatter, is its Cholesky factor.
  Width ranges{shape, d, std::vector<double>(d * d, 0.0)};
  Evaluation moments{0, ranges.values, {}};
  for (Index a = 0; a < d; ++a) {
    ranges.values[a * d + a] = columns[a].range;
    for (Index b = 0; b <= a; ++b) moments.scatter[a * d + b] = covariance(a, b);
  }
  const Width factor = moved(ranges, fixed_point_step(ranges, moments));
  for (Index a = 0; a < d; ++a) {
    if (!(factor.diagonal(a) > kSingularShare * spread.values[a])) {
      throw Degenerate{Degenerate::kSingular, a};
    }
  }
  return factor;
}

double largest_kurtosis(const Columns& points, const Columns& weights) {
  const Index n = points.rows();
  const double total = total_weight(weights, n);
  double largest = 0;
  for (Index a = 0; a < points.cols(); ++a) {
    Standardised column(points.col(a), n);
    if (!(column.range <= 1e300)) return kInfinity;
    column.mean = weighted_sum(weights, n, column) / total;
    const auto square = [&](Index i) { return column(i) * column(i); };
    const double second = weighted_sum(weights, n, square);
    const double fourth = weighted_sum(weights, n, [&](Index i) { return square(i) * square(i); });
    if (second > 0) largest = std::max(largest, fourth / second * total / second);
  }
  return largest;
}

Width normal_reference(Width spread, double rows) {
  const double d = spread.dims;
  spread.values = scaled(spread.values, std::pow(4 / ((d + 2) * rows), 1 / (d + 4)));
  return spread;
}

}  // namespace itl
