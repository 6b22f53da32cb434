#include "regression/noise/intervals.hpp"

#include <cmath>

#include "regression/noise/interpolation.hpp"
#include "stats/quantile.hpp"

namespace itl::regression::noise {
namespace {

// Each knot's quantiles rest on this many rows beyond each end of the interval, or more.
constexpr double kTailRows = 4, kMostKnots = 8;

Vector column_at(const MatrixView& table, Index column) {
  Vector values(table.rows);
  for (Index i = 0; i < table.rows; ++i) values[i] = table(i, column);
  return values;
}

}  // namespace

Columns held_out_sample(const Targets& targets, const Residuals& residuals) {
  const MatrixView& covariates = residuals.covariates.values;
  Columns sample(length(targets.sample), kHeldOutColumns + covariates.cols);
  for (Index k = 0; k < sample.rows(); ++k) {
    const Index i = targets.sample[k], place = residuals.place(i);
    sample(k, 0) = residuals.values[i];
    sample(k, 1) = residuals.errors.empty() ? 0 : residuals.errors[place];
    sample(k, 2) = targets.values[i], sample(k, 3) = targets.weights[i];
    for (Index c = 0; c < covariates.cols; ++c)
      sample(k, kHeldOutColumns + c) = covariates(place, c);
  }
  return sample;
}

Intervals::Intervals(const MatrixView& held_out, const std::vector<Index>& levels, Context& context)
    : fitted_(column_at(held_out, held_out.cols - 1)) {
  MatrixView covariates = held_out;
  covariates.data += kHeldOutColumns * held_out.col_stride, covariates.cols -= kHeldOutColumns;
  const Vector values = column_at(held_out, 0), targets = column_at(held_out, 2);
  const Vector weights = column_at(held_out, 3);
  const Residuals residuals{values, {covariates, levels}, column_at(held_out, 1)};
  noise_ = fit({targets, weights}, residuals, context);
  weights_ = product(weights, noise_.sound);
  for (Index i = 0; i < held_out.rows; ++i) {
    const double deviation = std::hypot(noise_.deviation * noise_.scales[i], residuals.errors[i]);
    ratios_.push_back(deviation > 0 ? values[i] / deviation : 0);
    has_negatives_ |= targets[i] < 0 && noise_.sound[i] > 0.5;
  }
}

Vector Intervals::deviations(const MatrixView& covariates) const {
  Vector found(covariates.rows);
  for (Index i = 0; i < covariates.rows; ++i) {
    found[i] = noise_.deviation * std::exp(noise_.local.log_at(covariates, i));
  }
  return found;
}

Columns Intervals::ends(const MatrixView& covariates, const double* errors, double coverage) const {
  const double tail = (1 - coverage) / 2;
  const double count = std::clamp(std::floor(total(weights_) * tail / kTailRows), 1.0, kMostKnots);
  Vector knots;
  for (Index k = 0; k < count; ++k) {
    knots.push_back(stats::weighted_quantile(fitted_, weights_, (k + 0.5) / count));
  }
  knots.erase(std::unique(knots.begin(), knots.end()), knots.end());

  std::vector<Vector> near(knots.size(), Vector(weights_.size(), 0.0));
  for (Index i = 0; i < length(weights_); ++i) {
    const Between place(knots, fitted_[i]);
    near[place.below][i] += (1 - place.share) * weights_[i];
    near[place.above][i] += place.share * weights_[i];
  }
  Vector lower, upper;
  const Vector mirrored = scaled(ratios_, -1);
  for (const Vector& weights : near) {
    // The k-th of n values lies above a share k / (n + 1) of new ones.
    const double n = total(weights), share = std::min(((1 - tail) * (n + 1) - 0.5) / n, 1.0);
    lower.push_back(-stats::weighted_quantile(mirrored, weights, share));
    upper.push_back(stats::weighted_quantile(ratios_, weights, share));
  }

  const Vector noise = deviations(covariates);
  Columns ends(covariates.rows, 2);
  for (Index i = 0; i < covariates.rows; ++i) {
    const double fit = covariates(i, covariates.cols - 1),
                 deviation = std::hypot(noise[i], errors[i]);
    const double least = has_negatives_ || fit < 0 ? -kInfinity : 0;
    const Between place(knots, fit);
    ends(i, 0) = std::max(fit + deviation * place.of(lower), least);
    ends(i, 1) = std::max(fit + deviation * place.of(upper), least);
  }
  return ends;
}

}  // namespace itl::regression::noise
