#include "regression/linear/far_cluster.hpp"

#include <cmath>

#include "regression/linear/leverage.hpp"
#include "stats/quantile.hpp"

namespace itl::regression {
namespace {

// Sound inputs may have a Pareto tail of this index. A gap is at least this wide, in the logarithm.
constexpr double kTailIndex = 2, kLeastGap = 0.35;
// In nats. Behind the plainest gap, about one sound cluster in 60 fails the test; with no gap, one
// in 100,000. Lognormal inputs in 20 rows then keep over 90% efficiency.
constexpr double kMostGapEvidence = 8, kNeededEvidence = 9.5;
constexpr double kLeastMiss = 2.5;  // A cluster that is nearer to the others' fit does no harm.

}  // namespace

FarCluster far_cluster(const Sample& sample) {
  const Vector& discounts = sample.discounts;
  std::vector<Index> far;
  for (Index i = 0; i < length(discounts); ++i) {
    if (discounts[i] < 1) far.push_back(i);
  }
  std::stable_sort(far.begin(), far.end(),
                   [&](Index a, Index b) { return discounts[a] < discounts[b]; });
  Index size = 0;
  double evidence = 0, mass = 0;
  for (Index k = 0; k < length(far); ++k) {
    // In such a tail, the gap below the m-th largest logarithm is exponential at the rate m times
    // the index.
    mass += sample.repeats * sample.rows.weights[far[k]];
    const double next = k + 1 < length(far) ? discounts[far[k + 1]] : 1;
    const double gap = std::log(next / discounts[far[k]]) / kDiscountPower;
    const double own = kTailIndex * mass * gap;
    if (own > evidence + 1e-9 && gap > kLeastGap) evidence = own, size = k + 1;
  }
  while (evidence == 0 && size < length(far) && discounts[far[size]] < kFarDiscount) ++size;
  far.resize(size);
  return {std::move(far), std::min(evidence, kMostGapEvidence)};
}

bool misleads(const FarCluster& cluster, const Sample& sample, const Inliers& inliers,
              Context& context) {
  const WeightedRows& rows = sample.rows;
  const double p = rows.x().cols();
  Vector others = inliers.weights;
  std::vector<Index> believed;
  for (const Index i : cluster.rows) {
    if (std::exchange(others[i], 0) > 0) believed.push_back(i);
  }
  const double freedom = total(others) - p;
  if (believed.empty() || freedom < 1) return false;

  Vector coefficients = inliers.fit.coefficients;
  const Vector before = rows.residuals(coefficients, context);
  rows.refit(coefficients, before, others, context);
  const Vector after = rows.residuals(coefficients, context), shift = plus(after, before, -1);
  const double variance =
      dot(product(others, after), after) / freedom + kSmallestScale * kSmallestScale;
  const WeightedRows members = rows.gather(believed);
  const Vector misses = members.residuals(coefficients, context);
  const double miss = stats::median(product(misses, misses), members.weights);
  if (miss <= kLeastMiss * kLeastMiss * variance) return false;

  // If the cluster is sound, the statistic is about chi-squared, with its leverage for a mean.
  const Cholesky scatter(gram(rows.x(), inliers.weights, context));
  const double leverage = dot(leverages_of(members.x(), scatter, context), members.weights);
  const double harm = dot(product(others, shift), shift) / (variance * freedom);
  const double statistic = sample.repeats * freedom * std::log1p(harm);
  const double mean = std::clamp(leverage, 1.0, p), ratio = std::max(statistic / mean, 1.0);
  const double evidence = mean * (ratio - 1 - std::log(ratio)) / 2;  // Chernoff's bound.
  return evidence + cluster.evidence >= kNeededEvidence;
}

}  // namespace itl::regression
