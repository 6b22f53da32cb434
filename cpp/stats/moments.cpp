#include "stats/moments.hpp"

#include <cmath>

#include "infra/simd.hpp"
#include "stats/decompositions.hpp"

namespace itl::stats {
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

std::vector<Standardised> centred_columns(const Columns& points, const Columns& weights,
                                          double total) {
  std::vector<Standardised> columns;
  for (Index a = 0; a < points.cols(); ++a) {
    Standardised& column = columns.emplace_back(points.col(a), points.rows());
    column.mean = weighted_sum(weights, points.rows(), column) / total;
  }
  return columns;
}

double sum_of_products(const Standardised& a, const Standardised& b, const Columns& weights,
                       Index n) {
  return weighted_sum(weights, n, [&](Index i) { return a(i) * b(i); });
}

}  // namespace

bool is_in_range(double range) { return range == 0 || (1e-290 <= range && range <= 1e300); }

Vector standard_deviations(const Columns& points, const Columns& weights) {
  const Index n = points.rows();
  const double total = total_weight(weights, n);
  Vector deviations;
  for (const Standardised& column : centred_columns(points, weights, total)) {
    const double variance = sum_of_products(column, column, weights, n) / total;
    deviations.push_back(is_in_range(column.range) ? std::sqrt(variance) * column.range
                                                   : kInfinity);
  }
  return deviations;
}

CovarianceFactor covariance_factor(const Columns& points, const Columns& weights) {
  const Index n = points.rows(), d = points.cols();
  const double total = total_weight(weights, n);
  const std::vector<Standardised> columns = centred_columns(points, weights, total);
  Vector covariance(d * d, 0.0);
  for (Index a = 0; a < d; ++a) {
    for (Index b = 0; b <= a; ++b) {
      covariance[a * d + b] = sum_of_products(columns[a], columns[b], weights, n) / total;
    }
  }
  const SemidefiniteFactor found = semidefinite_factor(covariance, d);
  Vector shares(d);
  for (Index a = 0; a < d; ++a) {
    shares[a] = found.lower[a * (d + 1)] / std::sqrt(covariance[a * (d + 1)]);
  }
  // Damping may have lifted every share over the limit, but the matrix was still singular.
  const double least = found.is_definite ? 0 : *std::min_element(shares.begin(), shares.end());
  CovarianceFactor factor{found.lower, -1};
  for (Index a = d - 1; a >= 0; --a) {
    if (!(shares[a] > std::max(kSingularShare, least))) factor.dependent = a;
    for (Index b = 0; b <= a; ++b) factor.lower[a * d + b] *= columns[a].range;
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

}  // namespace itl::stats
