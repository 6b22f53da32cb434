// The forward-backward algorithm. Between two sites the state is drawn afresh with a small chance,
// as in Herbster and Warmuth's fixed share, so a narrow fit must earn each stretch that it takes.
#include "infra/simd.hpp"
#include "regression/local/stack.hpp"

namespace itl::regression::local {
namespace {

constexpr double kExpectedSwitches = 3;  // Along the whole column.
constexpr double kOverallChance = 0.25;  // That a fresh state is the overall average.
constexpr double kNatsPerDegree = 1;     // Occam's factor.
constexpr double kLeastLogRatio = -200;

}  // namespace

LocalShares local_shares(const std::vector<Member>& members, const Fits& fits, const Sites& sites,
                         const Columns& overall, const Vector& deviations, double tail,
                         double inflation) {
  using simd::Vec, simd::load, simd::store, simd::kLanes;
  const Index count = length(members), states = count + 1, n = sites.count();
  const Average whole = average(members, fits, overall);
  const double charge = kNatsPerDegree + 1 - 1 / inflation;
  Columns likelihoods(states, n), chances(states, n);  // A column for each site.
  Vector squares(round_up(n, kLanes), 0.0);
  for (Index k = 0; k < states; ++k) {
    const Vector values = k < count ? fits.values_of(members[k]) : whole.values;
    const Vector& leverages = k < count ? fits.rung_of(members[k]).leverages : whole.leverages;
    for (Index s = 0; s < n; ++s)
      squares[s] = sites.loss(s, values[s], leverages[s]) / (deviations[s] * deviations[s]);
    for (Index s = 0; s < n; s += kLanes) {
      // The mean of a site's rows has a lighter tail than one row.
      const Vec own = std::max(tail, 1e-6) /
                      simd::max(simd::load_first(&sites.weights[s], n - s), simd::broadcast(1));
      store(&squares[s], (1.0 + 1.0 / own) * simd::log(1.0 + own * load(&squares[s])));
    }
    for (Index s = 0; s < n; ++s) {
      likelihoods(k, s) = -squares[s] / (2 * inflation) - charge * sites.degrees(s, leverages[s]);
    }
  }

  const double change = std::min(kExpectedSwitches / n, 0.5);
  Columns prior(states, 1, (1 - kOverallChance) / count);
  prior(count, 0) = kOverallChance;
  Columns carried = prior;
  double mass = 1;
  for (Index s = 0; s < n; ++s) {
    double* own = likelihoods.col(s);
    const double best = *std::max_element(own, own + states);
    Vec sum{};
    for (Index k = 0; k < states; k += kLanes) {
      const Vec likelihood = simd::exp(
          simd::max(simd::min(load(own + k) - best, Vec{}), simd::broadcast(kLeastLogRatio)));
      const Vec chance =
          (1 - change) / mass * load(carried.col(0) + k) + change * load(prior.col(0) + k);
      store(own + k, likelihood), store(chances.col(s) + k, chance);
      store(carried.col(0) + k, chance * likelihood), sum += chance * likelihood;
    }
    mass = simd::sum(sum);
  }

  LocalShares shares{Columns(n, count), Columns(n, count)};
  Columns future(states, 1, 1.0);
  for (Index s = n - 1; s >= 0; --s) {
    double *others = chances.col(s), *all = likelihoods.col(s), *later = future.col(0);
    Vec others_sum{}, all_sum{}, fresh{};
    for (Index k = 0; k < states; k += kLanes) {
      const Vec chance = load(others + k) * load(later + k), seen = load(all + k) * load(later + k);
      others_sum += chance, all_sum += chance * load(all + k),
          fresh += seen * load(prior.col(0) + k);
      store(all + k, chance * load(all + k)), store(others + k, chance), store(later + k, seen);
    }
    const double by_others = 1 / simd::sum(others_sum), by_all = 1 / simd::sum(all_sum);
    const double stay = (1 - change) / simd::sum(fresh);
    for (Index k = 0; k < states; ++k) later[k] = stay * later[k] + change;
    for (Index k = 0; k < count; ++k) {
      shares.given_others(s, k) = by_others * (others[k] + others[count] * overall(0, k));
      shares.given_all(s, k) = by_all * (all[k] + all[count] * overall(0, k));
    }
  }
  return shares;
}

}  // namespace itl::regression::local
