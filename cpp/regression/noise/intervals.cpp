#include "regression/noise/intervals.hpp"

#include <cmath>

#include "regression/interpolation.hpp"
#include "stats/quantile.hpp"

namespace itl::regression::noise {
namespace {

// Each knot's quantiles rest on this many rows beyond each end of the interval, or more.
constexpr double kTailRows = 4, kMostKnots = 8;
// A row counts in full from the second chance of being sound on, and not at all below the first.
// Weighing by the chance itself would trim the very tails that an interval is about.
constexpr double kLeastSound = 1e-3, kCountsFrom = 0.1;
constexpr Index kFolds = 4;

Vector column_at(const MatrixView& table, Index column) {
  Vector values(table.rows);
  for (Index i = 0; i < table.rows; ++i) values[i] = table(i, column);
  return values;
}

struct HeldOut {
  HeldOut(const MatrixView& table, const std::vector<Index>& levels)
      : residuals(column_at(table, 0)),
        errors(column_at(table, 1)),
        targets(column_at(table, 2)),
        weights(column_at(table, 3)),
        covariates{table, levels} {
    covariates.values.data += kHeldOutColumns * table.col_stride;
    covariates.values.cols -= kHeldOutColumns;
  }

  LocalDeviation deviation(const Vector& used) const {
    return {residuals, used, covariates, first_indices(length(used))};
  }

  // Each residual over a deviation that was estimated without it.
  Vector cross_fitted_ratios() const {
    const Index count = length(weights);
    Vector ratios(count, 0.0);
    for (Index fold = 0; fold < kFolds; ++fold) {
      Vector others = weights;
      for (Index i = fold; i < count; i += kFolds) others[i] = 0;
      if (total(others) == 0) continue;
      const Vector deviations = deviation(others).at(covariates.values);
      for (Index i = fold; i < count; i += kFolds) {
        const double size = std::hypot(deviations[i], errors[i]);
        if (size > 0) ratios[i] = residuals[i] / size;
      }
    }
    return ratios;
  }

  Vector residuals, errors, targets, weights;
  Covariates covariates;
};

}  // namespace

Columns held_out_sample(const Targets& targets, const Residuals& residuals, const Vector& sound) {
  const MatrixView& covariates = residuals.covariates.values;
  Columns sample(length(targets.sample), kHeldOutColumns + covariates.cols);
  for (Index k = 0; k < sample.rows(); ++k) {
    const Index i = targets.sample[k], place = residuals.place(i);
    sample(k, 0) = residuals.values[i];
    sample(k, 1) = residuals.errors.empty() ? 0 : residuals.errors[place];
    sample(k, 2) = targets.values[i],
              sample(k, 3) = sound[i] < kLeastSound
                                 ? 0
                                 : targets.weights[i] * std::min(sound[i] / kCountsFrom, 1.0);
    for (Index c = 0; c < covariates.cols; ++c)
      sample(k, kHeldOutColumns + c) = covariates(place, c);
  }
  return sample;
}

Vector deviations(const MatrixView& held_out, const Covariates& at) {
  const HeldOut rows(held_out, at.levels);
  return rows.deviation(rows.weights).at(at.values);
}

Columns intervals(const MatrixView& held_out, const Covariates& at, const double* errors,
                  double coverage) {
  const HeldOut rows(held_out, at.levels);
  const Vector &weights = rows.weights, ratios = rows.cross_fitted_ratios();
  const Vector fitted = column_at(held_out, held_out.cols - 1);
  bool has_negatives = false;
  for (Index i = 0; i < held_out.rows; ++i) has_negatives |= rows.targets[i] < 0 && weights[i] > 0;

  const double tail = (1 - coverage) / 2;
  const double count = std::clamp(std::floor(total(weights) * tail / kTailRows), 1.0, kMostKnots);
  Vector knots;
  for (Index k = 0; k < count; ++k) {
    knots.push_back(stats::weighted_quantile(fitted, weights, (k + 0.5) / count));
  }
  knots.erase(std::unique(knots.begin(), knots.end()), knots.end());

  std::vector<Vector> near(knots.size(), Vector(weights.size(), 0.0));
  for (Index i = 0; i < length(weights); ++i) {
    const Between place(knots, fitted[i]);
    near[place.below][i] += (1 - place.share) * weights[i];
    near[place.above][i] += place.share * weights[i];
  }
  Vector lower, upper;
  const Vector mirrored = scaled(ratios, -1);
  for (const Vector& own : near) {
    // The k-th of n values lies above a share k / (n + 1) of new ones.
    const double n = total(own), share = std::min(((1 - tail) * (n + 1) - 0.5) / n, 1.0);
    lower.push_back(-stats::weighted_quantile(mirrored, own, share));
    upper.push_back(stats::weighted_quantile(ratios, own, share));
  }

  const MatrixView& covariates = at.values;
  const Vector sizes = rows.deviation(weights).at(covariates);
  Columns ends(covariates.rows, 2);
  for (Index i = 0; i < covariates.rows; ++i) {
    const double fit = covariates(i, covariates.cols - 1),
                 deviation = std::hypot(sizes[i], errors[i]);
    const Between place(knots, fit);
    ends(i, 0) = fit + deviation * place.of(lower), ends(i, 1) = fit + deviation * place.of(upper);
    if (!has_negatives && ends(i, 1) >= 0) ends(i, 0) = std::max(ends(i, 0), 0.0);
  }
  return ends;
}

}  // namespace itl::regression::noise
