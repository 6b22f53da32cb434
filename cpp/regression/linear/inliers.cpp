#include "regression/linear/inliers.hpp"

#include <cmath>

namespace itl::regression {
namespace {

constexpr double kVarianceWithinCut = 0.9733;  // For normal noise.
constexpr double kFirstCut = 2.25;  // Outliers inflate the tight fit's scale by about a third.
// The share of the fit's own variance at a row that is added to the noise's, in judging that row.
constexpr double kLenient = 3, kStrict = 0.7;
constexpr int kMostRounds = 20;

// The share of its weight with which each row outside the cut takes part: 0, or Huber's weight.
// `excesses` are their residuals' sizes over the cut.
Vector admissions(const Vector& excesses, const Vector& leverages, Index rows) {
  const auto is_plausible = [&](Index k, double allowance) {
    return excesses[k] * excesses[k] < 1 + allowance * leverages[k];
  };
  // Where many rows are plainly wrong, a doubtful one is likelier to be wrong as well.
  Index wrong = 0;
  for (Index k = 0; k < length(excesses); ++k) wrong += !is_plausible(k, kLenient);
  const double allowance = wrong > std::max(1.0, 0.05 * rows) ? kStrict : kLenient;
  Vector shares(excesses.size());
  for (Index k = 0; k < length(shares); ++k) shares[k] = is_plausible(k, allowance) / excesses[k];
  return shares;
}

}  // namespace

Estimate fit_inliers(const WeightedRows& rows, Estimate fit, double least_scale, Context& context) {
  const double largest_scale = fit.scale;
  const Index n = rows.count(), p = rows.x.cols();
  Vector residuals = rows.residuals(fit.coefficients, context);
  for (int round = 0; round < kMostRounds; ++round) {
    const double cut = (round == 0 ? kFirstCut : kCut) * fit.scale;
    Vector inliers = rows.weights, excesses;
    std::vector<Index> outside;
    for (Index i = 0; i < n; ++i) {
      if (std::abs(residuals[i]) <= cut) continue;
      inliers[i] = 0;
      outside.push_back(i);
      excesses.push_back(std::abs(residuals[i]) / cut);
    }
    Columns scatter = gram(rows.x, inliers, context);
    const WeightedRows doubtful = rows.gather(outside);
    const Vector leverages = leverages_of(doubtful.x, Cholesky(scatter), context);
    const Vector admitted = product(admissions(excesses, leverages, n), doubtful.weights);
    const Columns added = gram(doubtful.x, admitted, context);
    for (Index c = 0; c < p; ++c) {
      for (Index r = c; r < p; ++r) scatter(r, c) += added(r, c);
    }
    Vector weights = inliers;
    bool settled = round > 0;
    for (Index k = 0; k < length(outside); ++k) {
      weights[outside[k]] = admitted[k];
      settled &= admitted[k] == 0 || excesses[k] < 1.5;
    }
    const Vector pull = transposed_times(rows.x, product(std::move(weights), residuals), context);
    const Vector step = Cholesky(scatter).solve(pull);
    fit.coefficients = plus(fit.coefficients, step);
    residuals = rows.residuals(fit.coefficients, context);

    const double count = n - length(outside), mass = total(inliers), before = fit.scale;
    if (count > p && mass > 0) {
      const double variance = dot(product(std::move(inliers), residuals), residuals) / mass;
      const double deviation = std::sqrt(variance * count / (count - p) / kVarianceWithinCut);
      fit.scale = std::max(std::min(deviation * (1 + 1 / (count - p)), largest_scale), least_scale);
    }
    settled &= std::abs(fit.scale - before) < 5e-3 * before;
    if (settled && dot(step, pull) < 1e-3 * n * before * before) break;
  }
  return fit;
}

}  // namespace itl::regression
