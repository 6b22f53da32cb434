#include "regression/linear/start.hpp"

#include <cmath>

#include "infra/random.hpp"
#include "infra/sampling.hpp"
#include "regression/linear/ascent.hpp"

namespace itl::regression::linear {
namespace {

// On normal residuals, correntropy is one half at this width, in standard deviations.
constexpr double kHalfWidth = 0.5773502691896258;
constexpr int kTrialSteps = 2, kMostSteps = 30;
// A start need only lie in the right basin. It is done once a step moves it by less than this share
// of the variance, or lowers its scale by less.
constexpr double kRoughly = 3e-3;
constexpr Index kMostSubsets = 100, kKeptSubsets = 2;

Start with_scale(const Design& design, Plane plane, double least, double guess) {
  const double scale = m_scale(plane.residuals, design.weights, design.rank(), least, guess);
  return {std::move(plane), scale};
}

// Reweighted least squares, each step of which lowers the scale.
Start tightened(const Design& design, Start fit, double least, int steps, Context& context) {
  for (int step = 0; step < steps; ++step) {
    const double before = fit.scale;
    const Vector kernels = kernel_weights(design.weights, fit.residuals, kHalfWidth * before);
    fit = with_scale(design, design.refitted(fit, kernels, context), least, before);
    if (fit.scale > (1 - kRoughly) * before) break;
  }
  return fit;
}

// The tightest few of many exact fits to random rows. There are enough of them that eight are free
// of outliers if 40% of the rows are bad, and none if too few could be. A coefficient that its rows
// leave open is that of `base`.
std::vector<Start> subset_fits(const Design& design, const Start& base, double least,
                               Context& context) {
  const Index p = design.rank();
  if (kMostSubsets * std::pow(0.8, p) < 0.5) return {};
  const std::vector<Index> pool = even_picks(design.weights, 4 * length(design.weights));
  Random random(0);
  std::vector<Start> best;
  std::vector<Index> picks(p);
  for (Index k = std::min<double>(kMostSubsets, 8 / std::pow(0.6, p)); k > 0; --k) {
    for (Index& pick : picks) pick = pool[random.below(length(pool))];
    const Vector step = stats::least_squares(design.x.gather(picks.data(), p),
                                             gathered(base.residuals, picks), Vector(p, 1))
                            .coefficients;
    Plane plane = design.moved(base, step, context);
    if (length(best) == kKeptSubsets) {  // One sum tells whether its scale would be lower.
      const auto correntropy = [&](const Plane& of) {
        return total(kernel_weights(design.weights, of.residuals, kHalfWidth * best.back().scale));
      };
      if (!exceeds(correntropy(plane), correntropy(best.back()))) continue;
      best.pop_back();
    }
    best.push_back(with_scale(design, std::move(plane), least, base.scale));
    if (exceeds(best.front().scale, best.back().scale)) std::swap(best.front(), best.back());
  }
  return best;
}

}  // namespace

// Newton's method on the logarithm, inside a bracket.
double m_scale(const Vector& residuals, const Vector& weights, Index rank, double least,
               double guess) {
  const Vector squares = product(residuals, residuals);
  const double mass = total(weights), goal = std::min((mass + rank) / 2, mass - 0.5);
  double low = std::log(least), high = 200, at = std::log(std::max(guess, least));
  for (double reach = 1; high - low > 1e-9; reach *= 2) {
    const double width = kHalfWidth * std::exp(at);
    const Vector kernels = kernel_weights(weights, residuals, width);
    const double gap = goal - total(kernels), slope = dot(kernels, squares) / (width * width);
    (gap > 0 ? low : high) = at;
    const double step = std::clamp(gap / (slope + 1e-200), -reach, reach);
    if (std::abs(step) < 0.01) return std::max(std::exp(at + step), least);
    at = at + step < high ? std::max(at + step, low) : 0.5 * (low + high);
  }
  return std::exp(at);
}

Start least_absolute_deviations(const Design& design, const Vector& y, double least_scale,
                                Context& context) {
  Start fit = with_scale(design, design.plane_at(y), least_scale, 1);
  for (int step = 0; step < kMostSteps; ++step) {
    Vector weights = design.weights;
    for (Index i = 0; i < length(y); ++i) {
      weights[i] /= std::max(std::abs(fit.residuals[i]), 0.5 * fit.scale);
    }
    const Vector before = fit.change;
    fit = with_scale(design, design.refitted(fit, weights, context), least_scale, fit.scale);
    const Vector move = plus(before, fit.change, -1);
    if (dot(move, move) < kRoughly * total(design.weights) * fit.scale * fit.scale) break;
  }
  return fit;
}

Start s_estimate(const Design& design, const Vector& y, double least_scale, Context& context) {
  const Start base = least_absolute_deviations(design, y, least_scale, context);
  std::vector<Start> rivals = subset_fits(design, base, least_scale, context);
  rivals.push_back(with_scale(design, design.plane_at(y), least_scale, 1));
  Start best = tightened(design, base, least_scale, kTrialSteps, context);
  for (Start& rival : rivals) {
    Start tried = tightened(design, std::move(rival), least_scale, kTrialSteps, context);
    if (exceeds(best.scale, tried.scale)) best = std::move(tried);
  }
  return tightened(design, std::move(best), least_scale, kMostSteps, context);
}

}  // namespace itl::regression::linear
