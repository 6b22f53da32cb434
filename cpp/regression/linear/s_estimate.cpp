#include "regression/linear/s_estimate.hpp"

#include <cmath>
#include <numeric>

#include "infra/random.hpp"
#include "infra/sampling.hpp"

namespace itl::regression {
namespace {

// On normal residuals, correntropy is one half at this width, in standard deviations.
constexpr double kHalfWidth = 0.5773502691896258;
constexpr int kMedianSteps = 30, kTrialSteps = 3, kFinalSteps = 25;
constexpr Index kMostSubsets = 100, kKeptSubsets = 2;

class Search {
 public:
  Search(const WeightedRows& rows, double least_scale, Refitter& refitter, Context& context)
      : rows_(rows),
        least_scale_(least_scale),
        refitter_(refitter),
        context_(context),
        mass_(total(rows.weights)) {
    // Any fit can pass through as many rows as it has coefficients, so those do not count.
    Vector heaviest = rows.weights;
    const auto end = heaviest.begin() + rows.x().cols();
    std::nth_element(heaviest.begin(), end, heaviest.end(), std::greater<>());
    spare_ = std::accumulate(end, heaviest.end(), 0.0) / mass_;
  }

  // The share of the weight that the coefficients cannot absorb.
  double spare() const { return spare_; }

  // Least absolute deviations, roughly. The problem is convex, so even a coefficient that rests
  // on a few rows comes out right.
  Estimate median_fit() const {
    Estimate fit{Vector(rows_.x().cols()), 1};
    Vector residuals = rows_.y;
    for (int step = 0; step < kMedianSteps; ++step) {
      Vector weights = rows_.weights;
      for (Index i = 0; i < rows_.count(); ++i) {
        weights[i] /= std::max(std::abs(residuals[i]) / fit.scale, 0.5);
      }
      const Vector before = residuals;
      refitter_.step(fit.coefficients, residuals, weights);
      fit.scale = scale_of(residuals, fit.scale);
      const Vector change = plus(before, residuals, -1);
      if (dot(product(change, change), rows_.weights) < 3e-3 * mass_ * fit.scale * fit.scale) break;
    }
    return fit;
  }

  // The best few of many exact fits to random rows, one of which is likely to hold no outlier.
  std::vector<Estimate> subset_fits(const Estimate& base) const {
    const Index p = rows_.x().cols();
    if (kMostSubsets * std::pow(0.8, p) < 0.5) return {};
    const Index count = std::min<double>(kMostSubsets, 8 / std::pow(0.6, p));
    const std::vector<Index> pool = even_picks(rows_.weights, 4 * rows_.count());
    Random random(0);
    std::vector<Estimate> best(kKeptSubsets);
    std::vector<Index> picks(p);
    for (Index k = 0; k < count; ++k) {
      for (auto pick = picks.begin(); pick < picks.end(); ++pick) {
        for (int attempt = 0; attempt < 8; ++attempt) {
          *pick = pool[random.below(length(pool))];
          if (std::find(picks.begin(), pick, *pick) == pick) break;
        }
      }
      const WeightedRows subset = rows_.gather(picks);
      Vector coefficients = base.coefficients;
      subset.refit(coefficients, subset.residuals(coefficients, context_), Vector(p, 1), context_);
      const Vector residuals = rows_.residuals(coefficients, context_);
      if (shortfall(rows_.kernel_weights(residuals, kHalfWidth * best.back().scale)) >= 0) continue;
      best.back() = {coefficients, scale_of(residuals, base.scale)};
      std::stable_sort(best.begin(), best.end(),
                       [](auto& a, auto& b) { return a.scale < b.scale; });
    }
    while (!best.empty() && best.back().coefficients.empty()) best.pop_back();
    return best;
  }

  // Reweighted least squares, each step of which lowers the scale.
  Estimate tightened(Estimate fit, int steps) const {
    Vector residuals = rows_.residuals(fit.coefficients, context_);
    fit.scale = scale_of(residuals, fit.scale);
    for (int step = 0; step < steps; ++step) {
      const Vector weights = rows_.kernel_weights(residuals, kHalfWidth * fit.scale);
      refitter_.step(fit.coefficients, residuals, weights);
      const double before = std::exchange(fit.scale, scale_of(residuals, fit.scale));
      if (fit.scale > (1 - 2e-3 / (spare_ * spare_)) * before) break;
    }
    return fit;
  }

 private:
  // How far the correntropy falls short of its goal.
  double shortfall(const Vector& kernel_weights) const {
    return 1 - total(kernel_weights) / mass_ - 0.5 * spare_;
  }

  // Newton's method on the logarithm, inside a bracket.
  double scale_of(const Vector& residuals, double guess) const {
    const Vector squares = product(residuals, residuals);
    double low = std::log(least_scale_), high = 200, at = std::log(std::max(guess, least_scale_));
    for (double reach = 1; high - low > 1e-9; reach *= 2) {
      const double width = kHalfWidth * std::exp(at);
      const Vector weights = rows_.kernel_weights(residuals, width);
      const double gap = shortfall(weights),
                   slope = dot(weights, squares) / (width * width * mass_);
      (gap > 0 ? low : high) = at;
      const double step = std::clamp(gap / (slope + 1e-200), -reach, reach);
      if (std::abs(step) < 1e-4) return std::exp(at + step);
      at = low < at + step && at + step < high ? at + step : 0.5 * (low + high);
    }
    return std::exp(at);
  }

  const WeightedRows& rows_;
  double least_scale_;
  Refitter& refitter_;
  Context& context_;
  double mass_, spare_;
};

}  // namespace

Estimate tightest_fit(const WeightedRows& rows, double least_scale, Refitter& refitter,
                      Context& context) {
  const Search search(rows, least_scale, refitter, context);
  const Estimate base = search.median_fit();
  const Estimate usual = search.tightened(base, kFinalSteps);
  if (!refitter.is_exact()) return usual;  // In an even table, no leverage can capture that start.
  std::vector<Estimate> rivals = search.subset_fits(base);
  rivals.push_back({Vector(rows.x().cols()), 1});
  Estimate best;
  for (const Estimate& rival : rivals) {
    Estimate tried = search.tightened(rival, kTrialSteps);
    if (tried.scale < best.scale) best = std::move(tried);
  }
  if (best.scale < usual.scale) best = search.tightened(best, kFinalSteps);
  // Among many rivals one is a little tighter by chance, the more so the fewer rows there are.
  return best.scale < 0.97 * search.spare() * usual.scale ? best : usual;
}

}  // namespace itl::regression
