#include "regression/local/memory.hpp"

#include <cmath>

#include "infra/sampling.hpp"
#include "regression/posterior.hpp"

namespace itl::regression::local {
namespace {

// A longer memory than the last, which is ρ = 0.89, is taken for the curve.
constexpr double kInflations[] = {1, 1.5, 2.2, 3.3, 5, 7.5, 11, 17};
// In nats for each degree of freedom. The second is high, so that a rung which has traced part of
// the noise does not set ρ.
constexpr double kIndependentCharge = 1.4, kCorrelatedCharge = 4;
constexpr Index kMostPairsOfRows = 4096;

}  // namespace

double variance_inflation(const Rows& rows, const Vector& counts, const Sites& sites,
                          const Fits& fits, const Average& stack) {
  const std::vector<Index> sample = sample_positions(rows.count(), kMostPairsOfRows);
  Vector likelihoods, logs;
  const auto try_fit = [&](const auto& fit, double greatest_inflation) {
    const auto residual = [&](Index i) {
      const Index s = rows.sites[i];
      const double pull = sites.singles[s] * fit.leverages[s];
      return rows.targets[i] - fit.values[s] + pull * (rows.targets[i] - sites.means[s]);
    };
    double n = 0, degrees = 0, own = 0, across = 0, before = 0;
    for (const Index i : sample) {
      const double weight = counts[i], r = residual(i);
      // Rows at one place have no order.
      const bool follows = i > 0 && !rows.is_tied[i] && !rows.is_tied[i - 1];
      const double last = follows ? std::min(counts[i - 1], 1.0) * residual(i - 1) : 0;
      const double leverage = fit.leverages[rows.sites[i]];
      n += weight, degrees += weight * leverage / (1 + rows.singles[i] * leverage);
      own += weight * r * r, across += weight * r * last, before += weight * last * last;
    }
    for (const double inflation : kInflations) {
      if (inflation > greatest_inflation) break;
      const double rho = (inflation - 1) / (inflation + 1);
      const double loss = own - rho * (2 * across - rho * before) + n * kLeastVariance;
      const double charge = rho > 0 ? kCorrelatedCharge : kIndependentCharge;
      likelihoods.push_back(-n / 2 * std::log(loss) - charge * degrees);
      logs.push_back(std::log(inflation));
    }
  };
  try_fit(stack, 1);
  for (const std::vector<Rung>& ladder : fits.rungs) {
    for (const Rung& rung : ladder) try_fit(rung, kInfinity);
  }
  return std::exp(dot(logs, posterior_of(std::move(likelihoods))));
}

}  // namespace itl::regression::local
