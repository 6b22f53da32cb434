#include "regression/linear/fit.hpp"

#include <cmath>

#include "regression/linear/ascent.hpp"
#include "regression/linear/design.hpp"
#include "regression/linear/far_cluster.hpp"
#include "regression/linear/groups.hpp"
#include "regression/linear/inliers.hpp"
#include "regression/linear/s_estimate.hpp"
#include "regression/linear/standard_errors.hpp"
#include "regression/linear/width.hpp"
#include "stats/tuning.hpp"

namespace itl::regression {
namespace {

constexpr double kLeastComparedScale = 1e-8;  // Two exact fits differ by rounding.
constexpr double kPredictionRounding = 2e-15;
constexpr double kClearEffect = 4;  // The standard errors by which a faint axis must matter.

// With no more rows than coefficients, the fit passes through each and none can be told wrong.
Vector interpolate(const WeightedRows& rows, Context& context) {
  Vector coefficients(rows.x().cols());
  for (int pass = 0; pass < 2 && !coefficients.empty(); ++pass) {
    rows.refit(coefficients, rows.residuals(coefficients, context), rows.weights, context);
  }
  return coefficients;
}

bool has_spare_rows(const Design& design) {
  const Columns& x = design.sample().rows.x();
  return x.cols() > 0 && x.rows() > x.cols();
}

Inliers robust_start(const Design& design, const FarCluster& cluster, Refitter& refitter,
                     Context& context) {
  if (!has_spare_rows(design)) return {{interpolate(design.rows(), context), 1}, {}};
  const Sample& sample = design.sample();
  WeightedRows central = sample.rows;
  central.weights = product(sample.shares, sample.discounts);
  double least_scale = std::max(kSmallestScale, stats::kLeastSteps * design.target_step());
  Estimate tight = tightest_fit(central, least_scale, refitter, context);
  const Vector residuals = central.residuals(tight.coefficients, context);
  least_scale = std::max(least_scale, scale_for_groups(sample, residuals));
  tight.scale = std::max(tight.scale, least_scale);
  const Inliers inliers = find_inliers(sample.rows, tight, least_scale, refitter, context);
  if (!misleads(cluster, sample, inliers, context)) return inliers;
  central.weights = sample.rows.weights;
  for (const Index i : cluster.rows) central.weights[i] = 0;
  return find_inliers(central, tight, least_scale, refitter, context);
}

// Whether least squares with these weights shows a clear effect, by Student's likelihood ratio.
bool shows_effect(const WeightedRows& rows, const Vector& weights, Index axis, Context& context) {
  const Index p = rows.x().cols();
  const double freedom = rows.count() - std::count(weights.begin(), weights.end(), 0.0) - p;
  const Cholesky factor(gram(rows.x(), weights, context));
  const Vector found = factor.solve(transposed_times(rows.x(), product(weights, rows.y), context));
  const Vector residuals = rows.residuals(found, context);
  const double explained = found[axis] * found[axis] / factor.inverse()(axis, axis);
  const double left = dot(product(weights, residuals), residuals);
  return freedom < 1 || freedom * std::log1p(explained / left) > kClearEffect * kClearEffect;
}

// The faint axes on which the target does not clearly depend.
std::vector<Index> idle_axes(const Design& design, const FarCluster& cluster, const Inliers& start,
                             Context& context) {
  const std::vector<Index> faint = design.faint_axes();
  const auto effect = [&](Index k) { return std::abs(start.fit.coefficients[k]); };
  const double error = start.fit.scale / std::sqrt(design.sample().rows.count());
  std::vector<Index> idle;
  for (const Index k : faint) {
    if (!(effect(k) > kClearEffect * error)) idle.push_back(k);
  }
  if (!idle.empty() || faint.empty() || !has_spare_rows(design)) return idle;
  // The start may have picked inliers that suit an axis by chance. So the weakest must also show
  // among the rows that a fit without it accepts.
  const Index weakest = *std::min_element(faint.begin(), faint.end(),
                                          [&](Index a, Index b) { return effect(a) < effect(b); });
  Design without = design;
  without.drop_axes({weakest});
  Refitter refitter(without.sample().rows.x(), std::nullopt, context);
  Vector weights = robust_start(without, cluster, refitter, context).weights;
  for (Index i = 0; i < length(weights); ++i) weights[i] = std::max(weights[i], start.weights[i]);
  if (!shows_effect(design.sample().rows, weights, weakest, context)) idle.push_back(weakest);
  return idle;
}

// In the design's units. A width of 0 asks for one to be chosen.
Maximum fit_design(Design& design, double width, Stopping stopping, Context& context) {
  const WeightedRows& rows = design.rows();
  const FarCluster cluster = far_cluster(design.sample());
  Refitter refitter(design.sample().rows.x(), design.even_scatter(), context);
  const Inliers start = robust_start(design, cluster, refitter, context);
  if (const std::vector<Index> idle = idle_axes(design, cluster, start, context); !idle.empty()) {
    design.drop_axes(idle);
    return fit_design(design, width, stopping, context);
  }
  if (!has_spare_rows(design)) return {start.fit, kCut, 1, true, {}, {}, {}};

  Vector residuals = rows.residuals(start.fit.coefficients, context);
  if (width == 0) {
    // No width that suits the other rows could hold a detached cluster off.
    for (const Index i : cluster.rows) {
      if (cluster.evidence > 0 && start.weights[i] == 0) design.leave_out(i);
    }
    std::optional<Cholesky> scatter = design.even_scatter();
    if (!scatter) {
      const Vector inliers = within(rows.weights, residuals, kCut * start.fit.scale);
      scatter.emplace(gram(rows.x(), inliers, context));
    }
    width = choose_width(rows, residuals, start.fit.scale, *scatter, context);
  }
  return ascend(rows, start.fit, std::move(residuals), width, design.even_scatter().has_value(),
                stopping, context);
}

// A peaked column's far values may be errors, or all that it has to say, as in a radial basis
// function. They are believed if the fit that takes them in explains more rows, and does as well on
// the rows that the wary fit explains.
bool are_far_values_sound(const Design& wary_design, const Estimate& wary,
                          const Design& open_design, const Estimate& open, Context& context) {
  const WeightedRows &kept = wary_design.rows(), &all = open_design.rows();
  const Vector wary_residuals = kept.residuals(wary.coefficients, context);
  const Vector open_residuals = all.residuals(open.coefficients, context);
  const double scale = std::max(wary.scale, kLeastComparedScale), cut = kCut * scale;
  const double open_cut = kCut * std::max(open.scale, kLeastComparedScale);
  double gained = 0, explained = 0, deviance = 0;
  for (Index i = 0; i < all.count(); ++i) {
    const double weight = all.weights[i], after = std::abs(open_residuals[i]);
    const double before = kept.weights[i] > 0 ? std::abs(wary_residuals[i]) : kInfinity;
    gained += weight * ((after <= open_cut) - (before <= open_cut));
    if (before > cut) continue;
    explained += weight;
    deviance += weight * (std::pow(std::min(after, cut) / scale, 2) - std::pow(before / scale, 2));
  }
  const double n = all.count(), p = all.x().cols(), peaked = wary_design.peaked_columns();
  if (gained <= 2) return false;
  if (explained < 2 * p + 2) return true;
  const double chance = peaked + p * (1 - explained / n);
  return deviance < chance + 4 * std::sqrt(2 * chance) + 5;
}

}  // namespace

Fit fit(const MatrixView& x, const double* y, const double* weights, const Settings& settings,
        Context& context) {
  Design design(x, y, weights, settings.intercept, Scaling::kByBulk, context);
  const double unit = design.target_spread();
  const double width =
      settings.bandwidth > 0 ? std::clamp(settings.bandwidth / unit, 1e-70, 1e70) : 0;
  Maximum best =
      design.has_rows() ? fit_design(design, width, settings.stopping, context) : Maximum{};
  if (design.peaked_columns() > 0 || !design.has_rows()) {
    Design open_design(x, y, weights, settings.intercept, Scaling::kByRange, context);
    Maximum open = fit_design(open_design, width, settings.stopping, context);
    if (!design.has_rows() ||
        are_far_values_sound(design, best.fit, open_design, open.fit, context)) {
      design = std::move(open_design);
      best = std::move(open);
    }
  }
  const Columns contrasts = design.contrasts();
  Vector values(contrasts.cols()), errors(contrasts.cols());
  if (contrasts.rows() > 0) {
    values = transposed_times(contrasts, best.fit.coefficients, context);
    errors = standard_errors(design.rows(), design.counts(), best, contrasts,
                             design.even_scatter().has_value(), context);
  }
  return {design.in_user_units(values, true),
          design.in_user_units(errors, false),
          settings.bandwidth > 0 ? settings.bandwidth : best.width * unit,
          best.fit.scale * unit,
          best.iterations,
          best.converged};
}

void mark_inliers(const MatrixView& x, const double* y, const Fit& fit, bool* mask) {
  for (Index i = 0; i < x.rows; ++i) {
    double fitted = fit.coefficients.back(), size = std::abs(fitted);
    for (Index c = 0; c < x.cols; ++c) {
      fitted += x(i, c) * fit.coefficients[c];
      size += std::abs(x(i, c) * fit.coefficients[c]);
    }
    // An exact fit's scale can be smaller than the rounding of its predictions.
    const double miss = std::abs(y[i] - fitted);
    mask[i] = (miss <= kCut * fit.scale) | (miss < kPredictionRounding * size);
  }
}

}  // namespace itl::regression
