// The corrections for few rows were set by simulation; bench/accuracy/regression.py checks them.
#include "regression/linear/fit.hpp"

#include <cmath>
#include <optional>

#include "regression/linear/ascent.hpp"
#include "regression/linear/design.hpp"
#include "regression/linear/inliers.hpp"
#include "regression/linear/s_estimate.hpp"
#include "stats/tuning.hpp"

namespace itl::regression {
namespace {

// Widths in standard deviations of the noise. The first keeps 96% of least squares' efficiency on
// normal noise; the others are for outliers near enough to pull.
constexpr double kWidth = 2.25, kNarrowerWidths[] = {1.5, 1.0, 0.6};
// Where no row is in doubt, this raises the efficiency to 99%, given enough rows to tell.
constexpr double kWidening = 1.4, kSpareToWiden = 15;
constexpr double kFarDiscount = 0.1;          // A row discounted below this has high leverage.
constexpr double kLeastComparedScale = 1e-8;  // Two exact fits differ by rounding.

double effective_count(const Vector& weights) {
  return total(weights) * total(weights) / dot(weights, weights);
}

// The ordinary rows' own fit, if it rejects a good part of the rows of high leverage, and more than
// a few. The rest of those are then suspect as well.
std::optional<Vector> fit_against_far_rows(const Design& design, const Estimate& tight,
                                           double scale, Context& context) {
  const WeightedRows& central = design.central_rows();
  const Vector& discounts = design.discounts();
  const double few = std::max(3.0, 0.05 * central.count());
  const Index far =
      std::count_if(discounts.begin(), discounts.end(), [](double d) { return d < kFarDiscount; });
  if (far <= few) return std::nullopt;
  const Fit own = ascend(central, tight, kWidth * scale, {5, 1e-2}, context);
  const Vector residuals = central.residuals(own.coefficients, context);
  const Vector leverages =
      leverages_of(central.x, Cholesky(gram(central.x, discounts, context)), context);
  Index rejected = 0;
  for (Index i = 0; i < central.count(); ++i) {
    const double cut = kCut * scale * std::sqrt(1 + 0.5 * leverages[i]);
    rejected += discounts[i] < kFarDiscount && std::abs(residuals[i]) > cut;
  }
  if (rejected <= std::max(0.4 * far, few)) return std::nullopt;
  return own.coefficients;
}

// A fit that the final one must stay near, or outliers have pulled it.
struct Anchor {
  Vector coefficients;
  double reach;  // A limit on `drift`: what the anchor's own error explains, or is too little to
                 // matter.
};

Anchor anchor_for(const Design& design, const Estimate& tight, double scale, Context& context) {
  const WeightedRows& central = design.central_rows();
  const double p = central.x.cols(), deviation = std::sqrt(2 * p);
  const auto reach = [&](double chance) {
    return (0.02 + chance / effective_count(central.weights)) * tight.scale * tight.scale;
  };
  if (const auto own = fit_against_far_rows(design, tight, scale, context)) {
    return {*own, reach(0.5 * p + deviation)};
  }
  return {tight.coefficients, reach((3 + 300 / (central.count() - p)) * (p + 4 * deviation + 4))};
}

// The variance of the change in the central rows' fitted values.
double drift(const WeightedRows& central, const Vector& from, const Vector& to, Context& context) {
  const Vector change = times(central.x, plus(to, from, -1), context);
  const double mass = total(central.weights), mean = dot(change, central.weights) / mass;
  return dot(product(change, change), central.weights) / mass - mean * mean;
}

// Whether a wider kernel gives the coefficients less variance, E ψ² / (E ψ')², while the rows far
// outside it pull by much less than a standard error.
bool is_wider_better(const WeightedRows& rows, const Estimate& start, double width,
                     Context& context) {
  const Vector residuals = rows.residuals(start.coefficients, context);
  const Vector squares = product(residuals, residuals);
  const auto variance = [&](double h) {
    const Vector weights = rows.kernel_weights(residuals, h);
    const double bend = total(weights) - dot(weights, squares) / (h * h);
    return dot(rows.kernel_weights(residuals, h / std::sqrt(2)), squares) / (bend * bend);
  };
  if (!(variance(kWidening * width) < variance(width))) return false;
  const Vector weights = rows.kernel_weights(residuals, kWidening * width);
  const Vector norms = squared_norms(rows.x);
  double pull = 0;
  for (Index i = 0; i < rows.count(); ++i) {
    const double size = std::abs(residuals[i]) / start.scale;
    if (size > kCut + 1) pull += weights[i] * size * std::sqrt(norms[i]);
  }
  return pull < 0.15 * std::sqrt(rows.count() * rows.x.cols());
}

// With no more rows than coefficients, the fit passes through each and none can be told wrong.
Vector interpolate(const WeightedRows& rows, Context& context) {
  Vector coefficients(rows.x.cols());
  for (int pass = 0; pass < 2 && !coefficients.empty(); ++pass) {
    rows.refit(coefficients, rows.residuals(coefficients, context), rows.weights, context);
  }
  return coefficients;
}

// In the design's units. A width of 0 asks for one to be chosen.
Fit fit_design(const Design& design, double width, Stopping stopping, Context& context) {
  const WeightedRows &rows = design.rows(), &central = design.central_rows();
  const Index p = rows.x.cols();
  if (p == 0 || central.count() <= p) return {interpolate(rows, context), kWidth, 1, 1, true};

  const double least_scale = std::max(kSmallestScale, stats::kLeastSteps * design.target_step());
  Estimate tight = tightest_fit(central, least_scale, context);
  // The tightest fit of few rows is tighter than the noise, and its scale is uncertain.
  const double spare = std::max(effective_count(central.weights) - p, 0.5 * (central.count() - p));
  tight.scale *= 1 + (0.8 * p + 7) / spare;
  const Estimate start = fit_inliers(rows, tight, least_scale, context);
  if (width > 0) return ascend(rows, start, width, stopping, context);

  const double multiple = kWidth * (1 + 0.3 * p / rows.count());
  width = multiple * start.scale;
  if (spare > kSpareToWiden && is_wider_better(rows, start, width, context)) width *= kWidening;
  Fit fit = ascend(rows, start, width, stopping, context);
  const Anchor anchor = anchor_for(design, tight, start.scale, context);
  for (const double narrower : kNarrowerWidths) {
    if (drift(central, anchor.coefficients, fit.coefficients, context) <= anchor.reach) break;
    fit =
        ascend(rows, {anchor.coefficients, start.scale}, narrower * start.scale, stopping, context);
  }
  return fit;
}

// A peaked column's far values may be errors, or all that it has to say, as in a radial basis
// function. They are believed if the fit that takes them in explains more rows, and does as well on
// the rows that the wary fit explains.
bool are_far_values_sound(const Design& wary_design, const Fit& wary, const Design& open_design,
                          const Fit& open, Context& context) {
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
  const double n = all.count(), p = all.x.cols(), peaked = wary_design.peaked_columns();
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
  Fit result = design.has_rows() ? fit_design(design, width, settings.stopping, context) : Fit{};
  if (design.peaked_columns() > 0 || !design.has_rows()) {
    Design open_design(x, y, weights, settings.intercept, Scaling::kByRange, context);
    Fit open = fit_design(open_design, width, settings.stopping, context);
    if (!design.has_rows() || are_far_values_sound(design, result, open_design, open, context)) {
      design = std::move(open_design);
      result = std::move(open);
    }
  }
  result.coefficients = design.in_user_units(result.coefficients, context);
  result.bandwidth = settings.bandwidth > 0 ? settings.bandwidth : result.bandwidth * unit;
  result.scale *= unit;
  return result;
}

}  // namespace itl::regression
