#include "measures/dependence/tails.hpp"

#include <cmath>

#include "infra/eigen.hpp"
#include "infra/random.hpp"
#include "infra/sampling.hpp"
#include "infra/vectors.hpp"
#include "stats/decompositions.hpp"
#include "stats/special_functions.hpp"

namespace itl::measures {
namespace {

constexpr Index kDraws = 512;
constexpr double kLeastSkew = 1e-2, kLeastArea = 1e-280;

double quantile_at(double share) { return stats::normal_quantile(share, 1 - share); }

const Eigen::MatrixXd& normal_draws() {
  static const Eigen::MatrixXd draws = [] {
    Random random(0);
    Eigen::MatrixXd made(kDraws, kMostStatistics);
    for (double& draw : made.reshaped()) draw = quantile_at(random.uniform());
    return made;
  }();
  return draws;
}

}  // namespace

double tail_area(double score, double skew) {
  const double shape = 4 / std::pow(std::max(skew, kLeastSkew), 2);
  return stats::gamma_tail(shape, shape + score * std::sqrt(shape));
}

// Each of a fixed set of normal draws is forced beyond one limit, and counts as one over the number
// of limits that it passes (Owen, Maximov and Chertkov). So small results are as accurate as large.
double combined_area(const Vector& areas, const Vector& weights, const Columns& correlation) {
  const Index count = length(areas);
  double least = kInfinity;
  for (Index k = 0; k < count; ++k) least = std::min(least, areas[k] / weights[k]);
  // In an order of the data's own, so that swapping the sides meets the same draws.
  std::vector<Index> order = first_indices(count);
  const auto key = [&](Index k) { return std::pair(weights[k], static_cast<float>(areas[k])); };
  std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) { return key(a) < key(b); });
  Vector limits;
  for (const Index k : order) limits.push_back(least * weights[k]);
  const double bound = total(limits);
  if (count == 1 || limits[0] < kLeastArea || limits.back() >= 1) return std::min(bound, 1.0);

  Columns alike(count, count);
  for (Index a = 0; a < count; ++a) {
    for (Index b = 0; b < count; ++b) alike(a, b) = correlation(order[a], order[b]);
  }
  const stats::Cholesky factor(alike, 1e-7);
  const auto root = [&](Index a, Index b) { return b < a ? 0 : factor(b, a); };
  const Eigen::MatrixXd mixing = Eigen::MatrixXd::NullaryExpr(count, count, root);
  const Eigen::MatrixXd draws = normal_draws().leftCols(count) * mixing;
  const std::vector<Index> forced = even_picks(limits, kDraws);
  Eigen::ArrayXd ends(count);
  std::transform(limits.begin(), limits.end(), ends.begin(), quantile_at);
  double sum = 0;
  for (Index d = 0; d < kDraws; ++d) {
    constexpr Index kDepths = 1 << 20;
    const Index k = forced[d];
    const double depth = (scattered(d, kDepths) + 0.5) / kDepths;
    const double shift = quantile_at(depth * limits[k]) - draws(d, k);
    Index passed = 0;
    for (Index j = 0; j < count; ++j)
      passed += j == k || draws(d, j) + shift * alike(j, k) <= ends[j];
    sum += 1.0 / passed;
  }
  return std::clamp(bound * sum / kDraws, limits.back(), 1.0);
}

}  // namespace itl::measures
