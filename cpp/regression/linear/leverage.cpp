#include "regression/linear/leverage.hpp"

#include <cmath>

#include "infra/random.hpp"
#include "stats/quantile.hpp"

namespace itl::regression {
namespace {

constexpr int kConcentrationSteps = 2, kPowerSteps = 8, kInverseSteps = 3;
// An even table's least shape; the most that a row's weighted squared norm exceeds the median's;
// its least eigenvalue, which must dwarf single precision's errors; and the share of rows that may
// lie far along an axis that was fitted to show them.
constexpr Index kEvenColumns = 64, kEvenRowsPerColumn = 5, kEvenPowerSteps = 2;
constexpr double kEvenRatio = 6, kEvenEigenvalue = 1e-4, kEvenFarShare = 0.015;
// A few far values can decide one column's coefficient, and barely show in their rows' norms. So
// values beyond kTailStart may add at most this much to a column's mean square.
constexpr double kTailStart = 6, kEvenTail = 0.4;
constexpr double kUncorrelatedPivot = 0.7;  // The least share of a column that earlier ones leave.
constexpr double kOrdinaryQuantile = 2.6;   // Of the normal distribution: 99.5%.
constexpr double kLargestTiedValue = 10;

// A squared distance beyond which few normal rows lie, from the median one by Wilson and
// Hilferty's approximation to the chi-squared distribution.
double ordinary_limit(const Vector& squares, const Vector& weights, Index dims) {
  const double variance = 2.0 / (9 * dims);
  const double ratio = 1 + kOrdinaryQuantile * std::sqrt(variance) / (1 - variance);
  return ratio * ratio * ratio * stats::median(squares, weights);
}

void discount(Vector& discounts, const Vector& squares, double limit) {
  for (Index i = 0; i < length(squares); ++i) {
    if (limit > 0 && squares[i] > limit) {
      discounts[i] =
          std::min(discounts[i], std::pow(limit / squares[i], kDiscountPower / 2) + 1e-100);
    }
  }
}

void centre(Columns& x, const Vector& weights, Context& context) {
  const Vector sums = transposed_times(x, weights, context);
  const double mass = total(weights);
  for (Index c = 0; c < x.cols(); ++c) {
    for (Index i = 0; i < x.rows(); ++i) x(i, c) -= sums[c] / mass;
  }
}

// Squared Mahalanobis distances from the rows that have weight. Their scatter is shrunk towards
// the identity as far as they are too few to estimate it.
Vector distances(Columns& x, const Vector& weights, Context& context) {
  centre(x, weights, context);
  Columns scatter = gram(x, weights, context);
  const double mass = total(weights), crowding = x.cols() * dot(weights, weights) / (mass * mass);
  const double ridge = mass * (4 * crowding * crowding + 1e-6);
  for (Index c = 0; c < x.cols(); ++c) scatter(c, c) += ridge;
  return leverages_of(x, Cholesky(scatter), context);
}

// Power iterations from the rows' `scores`: `axis_of` turns them into an axis, whose projections
// are the next scores. Rows far from the median along the last axis are discounted.
template <class AxisOf>
void discount_along(Vector& discounts, const Columns& x, const Vector& weights, Vector scores,
                    AxisOf axis_of, int steps, Context& context) {
  for (int step = 0; step < steps; ++step) {
    const Vector axis = axis_of(product(scores, weights), scores);
    const double norm = std::sqrt(dot(axis, axis));
    if (!(norm > 0)) return;
    scores = times(x, scaled(axis, 1 / norm), context);
  }
  const double median = stats::median(scores, weights);
  for (double& score : scores) score = (score - median) * (score - median);
  discount(discounts, scores, ordinary_limit(scores, weights, 1));
}

// Among many columns, a cluster can be no farther from the centre than ordinary rows are, yet
// stand out along the axis of greatest variance or that of greatest skewness.
void discount_axes(Vector& discounts, const Columns& x, const Vector& weights,
                   const Cholesky& scatter, const Vector& norms, const Vector& radii, int steps,
                   Context& context) {
  const auto sum_of = [&](const Vector& weighted) {  // Of the rows less their mean.
    return transposed_times(x, plus(weighted, weights, -total(weighted) / total(weights)), context);
  };
  const auto widest = [&](const Vector& weighted, const Vector&) { return sum_of(weighted); };
  const auto most_skewed = [&](const Vector& weighted, const Vector& scores) {
    return scatter.solve(sum_of(product(weighted, scores)));
  };
  discount_along(discounts, x, weights, norms, widest, steps, context);
  discount_along(discounts, x, weights, radii, most_skewed, steps, context);
}

void discount_clusters(Vector& discounts, Columns& x, const Vector& weights, Context& context) {
  const Vector kept = product(discounts, weights);
  centre(x, kept, context);
  const Cholesky scatter(gram(x, kept, context));
  Vector radii = leverages_of(x, scatter, context);
  for (double& radius : radii) radius = radius < kInfinity ? std::sqrt(radius) : 0;
  discount_axes(discounts, x, kept, scatter, squared_norms(x), radii, kPowerSteps, context);
}

// Too few rows can agree closely by chance, so in a small table at most a quarter are discounted.
Vector with_enough_whole(Vector discounts, Index columns) {
  Vector ranked = discounts;
  const Index enough = std::min(ceil_div(3 * length(ranked), 4), 3 * columns + 15);
  const double whole =
      stats::order_statistic(ranked.data(), length(ranked), length(ranked) - enough);
  for (double& entry : discounts) entry = std::min(entry / whole, 1.0);
  return discounts;
}

bool has_heavy_tail(const Columns& inputs, const Vector& weights) {
  const double limit = kEvenTail * total(weights);
  for (Index c = 0; c < inputs.cols(); ++c) {
    const double* column = inputs.col(c);
    double tail = 0;
    for (Index i = 0; i < inputs.rows(); ++i) {
      if (std::abs(column[i]) > kTailStart) tail += weights[i] * column[i] * column[i];
    }
    if (tail > limit) return true;
  }
  return false;
}

// Roughly, by inverse iteration. Pivots would not do: all can be large in a singular matrix.
double least_eigenvalue(const Cholesky& factor, Index size) {
  Random random(0);
  Vector axis(size);
  for (double& entry : axis) entry = random.uniform() - 0.5;
  for (int step = 0; step < kInverseSteps; ++step) {
    axis = factor.solve(scaled(axis, 1 / std::sqrt(dot(axis, axis))));
  }
  return 1 / std::sqrt(dot(axis, axis));
}

}  // namespace

Vector leverage_discounts(const Columns& inputs, const std::vector<bool>& tied,
                          const Vector& weights, Context& context) {
  const Index n = inputs.rows(), dims = std::count(tied.begin(), tied.end(), false);
  Vector discounts(n, 1);
  Columns x(n, dims);
  for (Index c = 0, next = 0; c < length(tied); ++c) {
    const Vector column(inputs.col(c), inputs.col(c) + n);
    if (tied[c]) {
      discount(discounts, product(column, column), kLargestTiedValue * kLargestTiedValue);
    } else {
      std::copy(column.begin(), column.end(), x.col(next++));
    }
  }
  if (dims == 0 || dims >= n) return discounts;

  // From the half nearest to the medians, concentration steps as in Rousseeuw and Van Driessen's
  // minimum covariance determinant; then once more with every ordinary row.
  Vector squares = squared_norms(x);
  for (int step = 0; step <= kConcentrationSteps; ++step) {
    const double limit = step < kConcentrationSteps ? stats::median(squares, weights)
                                                    : ordinary_limit(squares, weights, dims);
    squares = distances(x, within(weights, squares, limit * (1 + 1e-9)), context);
  }
  discount(discounts, squares, ordinary_limit(squares, weights, dims));
  if (dims > 1) discount_clusters(discounts, x, weights, context);
  return with_enough_whole(std::move(discounts), inputs.cols());
}

std::optional<Cholesky> scatter_if_even(const Columns& inputs, const Vector& norms,
                                        const Vector& weights, Context& context) {
  const Index n = inputs.rows(), p = inputs.cols();
  if (p < kEvenColumns || n < kEvenRowsPerColumn * p) return std::nullopt;
  const auto stands_out = [&](const Vector& squares) {
    const Vector sizes = product(squares, weights);
    return largest_magnitude(sizes) > kEvenRatio * stats::median(sizes);
  };
  if (stands_out(norms) || has_heavy_tail(inputs, weights)) return std::nullopt;
  const Columns products = rough_gram(inputs, weights, context);
  double largest = 0;
  for (Index c = 0; c < p; ++c) largest = std::max(largest, products(c, c));
  Cholesky scatter(products, 0);
  if (!(scatter.is_definite() && least_eigenvalue(scatter, p) > kEvenEigenvalue * largest)) {
    return std::nullopt;
  }
  // The norms can stand for Mahalanobis distances only if the columns are nearly uncorrelated.
  bool is_correlated = false;
  for (Index c = 0; c + 1 < p; ++c) {  // The last may be the intercept's.
    is_correlated |= scatter(c, c) * scatter(c, c) < kUncorrelatedPivot * products(c, c);
  }
  const Vector radii = is_correlated ? leverages_of(inputs, scatter, context) : norms;
  if (is_correlated && stands_out(radii)) return std::nullopt;
  Vector discounts(n, 1);
  discount_axes(discounts, inputs, weights, scatter, norms, radii, kEvenPowerSteps + is_correlated,
                context);
  const auto is_far = [](double discount) { return discount < kFarDiscount; };
  if (std::count_if(discounts.begin(), discounts.end(), is_far) > kEvenFarShare * n)
    return std::nullopt;
  return scatter;
}

}  // namespace itl::regression
