#include "regression/local/stack.hpp"

#include <cmath>

namespace itl::regression::local {
namespace {

// Halving a width leaves a quarter of its bias, which a third of the step would take off. The stack
// can reach any step up to this one.
constexpr double kExtrapolation = 0.5;
// In noise variances. Choosing among many members by their own errors favours the rough ones.
constexpr double kChargePerDegree = 0.5;
// The share of the members' own errors that counts beside their average's. Of two equal averages it
// picks the one whose members agree, rather than cancel.
constexpr double kOwnErrorShare = 0.01;
constexpr int kMostExchanges = 1000;

// Minimises aᵀ G a + c · a over a >= 0 with Σ a = 1, by moving share within one pair at a time.
Vector least_on_simplex(const Columns& gram, const Vector& charges, double least_gain) {
  const Index count = length(charges);
  Index best = 0;
  for (Index k = 0; k < count; ++k) {
    if (gram(k, k) + charges[k] < gram(best, best) + charges[best]) best = k;
  }
  Vector shares(count, 0.0), slopes = charges;
  shares[best] = 1;
  for (Index k = 0; k < count; ++k) slopes[k] += 2 * gram(k, best);
  for (int exchange = 0; exchange < kMostExchanges; ++exchange) {
    Index to = 0, from = 0;
    double gain = least_gain, amount = 0;
    for (Index j = 0; j < count; ++j) {
      for (Index k = 0; shares[j] > 0 && k < count; ++k) {
        const double fall = slopes[j] - slopes[k];
        if (!(fall > 0)) continue;
        const double curvature = std::max(gram(j, j) + gram(k, k) - 2 * gram(k, j), 1e-300);
        const double step = std::min(fall / (2 * curvature), shares[j]);
        if (const double own = step * (fall - step * curvature); own > gain) {
          gain = own, amount = step, to = k, from = j;
        }
      }
    }
    if (amount == 0) break;
    shares[to] += amount, shares[from] -= amount;
    for (Index k = 0; k < count; ++k) slopes[k] += 2 * amount * (gram(k, to) - gram(k, from));
  }
  return shares;
}

}  // namespace

std::vector<Member> members_of(const std::vector<Ladder>& ladders) {
  std::vector<Member> members;
  for (Index l = 0; l < length(ladders); ++l) {
    members.push_back({l, 0, false});
    for (Index k = ladders[l].first; k < ladders[l].size(); ++k) {
      members.push_back({l, k, false});
      if (k > ladders[l].first) members.push_back({l, k, true});
    }
  }
  return members;
}

Vector Fits::values_of(Member member) const {
  const Vector& values = rung_of(member).values;
  if (!member.is_extrapolated) return values;
  const Vector& wider = rungs[member.ladder][member.rung - 1].values;
  return plus(scaled(values, 1 + kExtrapolation), wider, -kExtrapolation);
}

Average average(const std::vector<Member>& members, const Fits& fits, const Columns& shares) {
  const Vector zeros(fits.rungs[0][0].values.size(), 0.0);
  Average found{zeros, zeros, zeros, zeros, zeros};
  Vector seen = zeros;
  const Index stride = shares.rows() > 1;
  for (Index k = 0; k < length(members); ++k) {
    const double* share = shares.col(k);
    if (largest_share(shares, k) == 0) continue;
    const Rung& rung = fits.rung_of(members[k]);
    const Vector values = fits.values_of(members[k]);
    for (Index i = 0; i < length(values); ++i) {
      const double own = share[i * stride], miss = values[i] - found.values[i];
      if (own == 0) continue;
      // Welford's update.
      seen[i] += own, found.values[i] += own / seen[i] * miss;
      found.squared_biases[i] += own * (miss * (values[i] - found.values[i]) + rung.inherited[i]);
      found.leverages[i] += own * rung.leverages[i];
      found.variances[i] += own * rung.variance_ratio * rung.leverages[i];
      if (!rung.roughness.empty()) found.roughness[i] += own * rung.roughness[i];
    }
  }
  return found;
}

Columns best_shares(const std::vector<Member>& members, const Fits& fits, const Sites& sites,
                    double inflation) {
  // The two squares of Sites::loss, as vectors whose inner products extend it to averages.
  const Index count = length(members), n = sites.count();
  const bool has_ties = largest_magnitude(sites.scatters) > 0;
  Vector roots(2 * n), degrees(count, 0.0);
  for (Index s = 0; s < n; ++s) {
    roots[s] = std::sqrt(sites.caps[s] * sites.weights[s]);
    roots[n + s] = std::sqrt(sites.caps[s] * sites.scatters[s]);
  }
  std::vector<Vector> misses(count);
  Columns gram(count, count);
  double least = kInfinity;
  for (Index k = 0; k < count; ++k) {
    const Vector& leverages = fits.rung_of(members[k]).leverages;
    misses[k] = fits.values_of(members[k]);
    misses[k].resize(has_ties ? 2 * n : n);
    for (Index s = 0; s < n; ++s) {
      misses[k][s] = roots[s] * (sites.means[s] - misses[k][s]);
      degrees[k] += sites.degrees(s, leverages[s]);
      if (has_ties) misses[k][n + s] = roots[n + s] * (1 + sites.singles[s] * leverages[s]);
    }
    for (Index j = 0; j <= k; ++j) gram(j, k) = gram(k, j) = dot(misses[j], misses[k]);
    least = std::min(least, gram(k, k));
  }
  // A left-out row's neighbours share its noise, which lowers the error by 2 (inflation - 1) a
  // degree.
  const double variance = std::max(least / sites.observations(), kLeastVariance);
  const double charge = variance * (kChargePerDegree * inflation + 2 * (inflation - 1));
  Vector charges = scaled(degrees, charge);
  for (Index k = 0; k < count; ++k) charges[k] += kOwnErrorShare * gram(k, k);
  const Vector shares = least_on_simplex(gram, charges, 1e-9 * variance);
  return Columns(MatrixView{shares.data(), 1, count, 0, 1});
}

}  // namespace itl::regression::local
