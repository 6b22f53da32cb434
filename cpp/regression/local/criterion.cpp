#include "regression/local/criterion.hpp"

#include <cmath>

#include "bandwidth/solver/climb.hpp"
#include "infra/sampling.hpp"

namespace itl::regression::local {
namespace {

// In nats, and the prior's strength: for the default, and for the textbook's optimum.
constexpr double kLeastGain = 0.2;
constexpr double kStrength = 0.5;
constexpr double kLeastExactGain = 1e-4, kExactStrength = 5e-9;
// In the logarithm of a width. The sums' error is about its square.
constexpr double kDifferenceStep = 1e-5;
// Residuals below 1e-7 of the targets are mostly the sums' error, and must not steer the search.
constexpr double kLeastRelativeLoss = 1e-14;
constexpr Index kMostPairs = 100'000'000, kLeastJudges = 4096;

// -(n / 2) log(the sum of squared leave-one-out residuals), which counts in nats.
class LeftOutError final : public bandwidth::Criterion {
 public:
  LeftOutError(const Smoother& smoother, const Sites& sites, const Start& start, double strength)
      : smoother_(smoother),
        sites_(sites),
        judges_(judged_sites(smoother.layout(), sites.count())),
        queries_(left_out_queries(smoother.scale(), sites).subset(judges_)),
        prior_{start.wider, Vector(judges_.size(), strength), smoother.spans(start.widths)} {
    for (const Index s : judges_) {
      observations_ += sites.caps[s] * sites.weights[s];
      least_loss_ += kLeastRelativeLoss * sites.loss(s, 0, 0);
    }
  }

  bandwidth::Slope slope_at(const bandwidth::Width& width, bool, Context& context) const override {
    bandwidth::Slope slope;
    // One column's sums take linear time, so a second pass is cheaper than a visit to every pair.
    const bool by_difference = smoother_.layout().is_curve();
    slope.at.value = value_at(width.values, by_difference ? nullptr : &slope.gradient, context);
    if (by_difference) {
      const Vector further = scaled(width.values, std::exp(kDifferenceStep));
      slope.gradient = {(value_at(further, nullptr, context) - slope.at.value) / kDifferenceStep};
    }
    return slope;
  }

 private:
  double value_at(const Vector& widths, Vector* gradient, Context& context) const {
    const Planes fits =
        smoother_.solve(smoother_.moments(queries_, widths, context), &prior_, context);
    Vector by_precision(judges_.size()), by_value(judges_.size());
    double loss = least_loss_;
    for (Index i = 0; i < length(judges_); ++i) {
      const Index s = judges_[i];
      const double leverage = fits.leverages[i], pull = sites_.singles[s] * leverage;
      loss += sites_.loss(s, fits.values[i], leverage);
      by_value[i] = 2 * sites_.caps[s] * sites_.weights[s] * (fits.values[i] - sites_.means[s]);
      by_precision[i] = -2 * sites_.caps[s] * sites_.scatters[s] * (1 + pull) * pull * leverage;
    }
    if (gradient) {
      *gradient =
          scaled(width_gradient(smoother_, judges_, widths, fits, by_precision, by_value, context),
                 -observations_ / 2 / loss);
    }
    return -observations_ / 2 * std::log(loss);
  }

  const Smoother& smoother_;
  const Sites& sites_;
  std::vector<Index> judges_;
  Queries queries_;
  Prior prior_;
  double observations_ = 0, least_loss_ = 1e-300;
};

}  // namespace

std::vector<Index> judged_sites(const Layout& layout, Index sites) {
  return sample_positions(sites,
                          layout.is_curve() ? sites : std::max(kLeastJudges, kMostPairs / sites));
}

Vector best_widths(const Layout& layout, const Scale& scale, const Sites& sites,
                   const std::vector<Start>& starts, bool exact, Context& context) {
  const double strength = exact ? kExactStrength : kStrength;
  const Smoother smoother(layout, scale, sites.weights, sites.means, strength * kValuePrior);
  bandwidth::ClimbOptions options;
  options.tol = 1e-4, options.least_gain = exact ? kLeastExactGain : kLeastGain;
  options.max_passes = 100;
  options.limits = {scaled(scale.gaps, kNarrowest), scaled(scale.ranges, kWidest)};
  bandwidth::Climb best;
  for (const Start& start : starts) {
    const bandwidth::Width width{bandwidth::Shape::kDiagonal, layout.columns(), start.widths};
    bandwidth::Climb found = climb(LeftOutError(smoother, sites, start, strength),
                                   options.limits.confine(width), options, context);
    if (best.history.empty() || found.value > best.value) best = std::move(found);
  }
  return best.history.back().values;
}

}  // namespace itl::regression::local
