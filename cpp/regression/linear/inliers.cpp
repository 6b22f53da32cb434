#include "regression/linear/inliers.hpp"

#include <cmath>

namespace itl::regression {
namespace {

// The search starts from the rows within these many scales: the tight fit's, then their own.
constexpr double kFirstCut = 2, kSecondCut = 2.5;
// An outlier at a distance u has the density 1 / (kSpan max(u, kNearest scales)). Rejecting a row
// of leverage h costs a further kLeverageCaution log(1 + h), as a mistake there loses more.
// Rejecting any costs up to kMostCaution, if fewer than kAmpleRows are spare.
// These are about the most cautious values that find the known outliers of the small classic
// tables in bench/accuracy/regression.py. They keep over 90% efficiency on normal noise.
constexpr double kSpan = 2, kNearest = 3.75, kLeverageCaution = 0.75;
constexpr double kMostCaution = 2.5, kAmpleRows = 26, kRowsPerCaution = 3;
constexpr double kOneSidedCost = 1;  // Of supposing that the outliers favour one side.
// A set this many nats less likely than the best so far has crossed a gap, and ends the search.
constexpr double kBarrier = 10;

// Stirling's series, since std::lgamma writes to a global.
double log_factorial(double x) {
  return (x + 0.5) * std::log(x + 1) - (x + 1) + kLogSqrt2Pi + 1 / (12 * (x + 1));
}

double log_choices(double all, double some) {
  some = std::clamp(some, 0.0, all);
  return log_factorial(all) - log_factorial(some) - log_factorial(all - some);
}

// The weight of the rows outside a set. Here and below, a cost is minus a log probability.
struct Outside {
  double mass = 0, above = 0;

  void add(double weight, double residual) {
    mass = std::max(mass + weight, 0.0);
    above += residual > 0 ? weight : 0;
  }
  // Of choosing just those rows.
  double cost(double all, double caution) const {
    const double sides = log_choices(mass, above) + std::log1p(mass) - mass * std::log(2.0);
    return log_choices(all, mass) + std::min(sides + kOneSidedCost, 0.0) + caution * (mass > 1e-9);
  }
};

// What least squares leaves of the targets inside a set.
struct Remainder {
  double squares, freedom, least_scale;

  double scale() const { return std::max(std::sqrt(squares / freedom), least_scale); }
  // With the plane and the scale integrated out.
  double cost() const {
    const double s = scale();
    return freedom * (std::log(s) + kLogSqrt2Pi) + squares / (2 * s * s) + std::log(freedom) / 2;
  }
};

Remainder remainder_of(const Vector& weights, const Vector& residuals, Index columns,
                       double least_scale) {
  const double count = length(weights) - std::count(weights.begin(), weights.end(), 0.0);
  const double freedom = total(weights) * (1 - columns / std::max(count, 1.0));
  return {dot(product(weights, residuals), residuals), std::max(freedom, 0.5), least_scale};
}

// Rows outside a least-squares fit, and how it predicts them as they join it one by one.
class Queue {
 public:
  Queue(const WeightedRows& rows, const std::vector<Index>& waiting, const Vector& residuals,
        const Refitter& refitter, Context& context)
      : joined_(waiting.size()) {
    for (const Index i : waiting) {
      weights_.push_back(rows.weights[i]);
      misses_.push_back(residuals[i]);
    }
    if (!refitter.is_exact()) {  // The rows have equal leverages, and none moves the fit much.
      leverages_.assign(waiting.size(),
                        rows.x().cols() / std::max(1.0, 1.0 * rows.count() - length(waiting)));
      return;
    }
    const Columns x = rows.x().gather(waiting.data(), length(waiting));
    roots_ = times(x, refitter.factor().inverse_transposed(), context);
    leverages_ = squared_norms(roots_);
  }

  // The best predicted of those that still wait, or -1.
  Index next() const {
    Index best = -1;
    double least = kInfinity;
    for (Index k = 0; k < length(misses_); ++k) {
      const double square = misses_[k] * misses_[k] / (1 + leverages_[k]);
      if (!joined_[k] && square < least) least = square, best = k;
    }
    return best;
  }

  double miss(Index k) const { return misses_[k]; }
  double variance(Index k) const { return 1 + weights_[k] * leverages_[k]; }  // Over the noise's.

  // Potter's square-root update.
  void join(Index k, Context& context) {
    joined_[k] = true;
    if (roots_.cols() == 0) return;
    Vector root(roots_.cols());
    for (Index c = 0; c < roots_.cols(); ++c) root[c] = roots_(k, c);
    const Vector shared = times(roots_, root, context);
    const double v = variance(k);
    misses_ = plus(misses_, shared, -weights_[k] * misses_[k] / v);
    leverages_ = subtract_outer(roots_, shared, scaled(root, weights_[k] / (v + std::sqrt(v))));
  }

 private:
  Vector weights_, misses_;
  Columns roots_;  // The fitted values' covariance is roots rootsᵀ times the noise's variance.
  Vector leverages_;
  std::vector<bool> joined_;
};

}  // namespace

Inliers find_inliers(const WeightedRows& rows, const Estimate& tight, double least_scale,
                     Refitter& refitter, Context& context) {
  const Index n = rows.count(), p = rows.x().cols();
  Vector coefficients = tight.coefficients, residuals = rows.residuals(coefficients, context);
  Vector weights = within(rows.weights, residuals, kFirstCut * tight.scale);
  refitter.step(coefficients, residuals, weights);
  const double first_scale = remainder_of(weights, residuals, p, least_scale).scale();
  weights = within(rows.weights, residuals, kSecondCut * first_scale);
  refitter.step(coefficients, residuals, weights);
  Remainder remainder = remainder_of(weights, residuals, p, least_scale), best = remainder;

  std::vector<Index> waiting, order;
  Outside outside;
  for (Index i = 0; i < n; ++i) {
    if (weights[i] == rows.weights[i]) continue;
    outside.add(rows.weights[i], residuals[i]);
    waiting.push_back(i);
  }
  Queue queue(rows, waiting, residuals, refitter, context);
  const double all = total(rows.weights);
  const double caution = std::clamp((kAmpleRows - (n - p)) / kRowsPerCaution, 0.0, kMostCaution);
  double least_cost = kInfinity, saved = 0;  // What the rows that joined would cost as outliers.
  Index taken = 0;
  for (;; context.checkpoint()) {
    const double cost = remainder.cost() + outside.cost(all, caution) - saved;
    if (cost > least_cost + kBarrier) break;
    if (cost < least_cost) {
      if (2 * outside.mass <= all - p) least_cost = cost;  // A minority is no candidate.
      best = remainder;
      taken = length(order);
    }
    const Index k = queue.next();
    if (k < 0) break;
    const Index i = order.emplace_back(waiting[k]);
    const double weight = rows.weights[i], variance = queue.variance(k);
    const double distance = std::abs(queue.miss(k)) / std::sqrt(variance);
    saved += weight * std::log(kSpan * std::max(distance, kNearest * remainder.scale())) +
             kLeverageCaution * std::log(variance);
    remainder.squares += weight * distance * distance;
    remainder.freedom += weight;
    outside.add(-weight, residuals[i]);
    queue.join(k, context);
  }
  for (Index k = 0; k < taken; ++k) weights[order[k]] = rows.weights[order[k]];
  refitter.step(coefficients, residuals, weights);
  // Beside many outliers, the likeliest set also loses the noise's own tails. They count for its
  // scale.
  Vector near = within(rows.weights, residuals, kCut * best.scale());
  for (Index i = 0; i < n; ++i) near[i] = std::max(near[i], weights[i]);
  const double scale = remainder_of(near, residuals, p, least_scale).scale();
  return {{std::move(coefficients), scale}, std::move(weights)};
}

}  // namespace itl::regression
