#include "measures/dependence/evidence.hpp"

#include <cmath>

#include "measures/dependence/tails.hpp"

namespace itl::measures {
namespace {

// A feature block with less of its variance left is a function of the given columns.
constexpr double kNegligible = 1e-6;
constexpr double kLeastFreedom = 3.5;
constexpr double kFewCarriers = 5;  // Rows, at which their own moments weigh as much as shuffles.
// Sums of squares are more alike in their tails than normal variables of the same correlation. The
// correlations are moved this share of the way to 1.
constexpr double kLikeness = 0.08;
// What a regression misses, over what its rougher half found. At 0, 0.7 and 1.5, confounders drawn
// at random raise 5.9, 3.9 and 3.5% of false alarms, and the power is 99, 95 and 86%.
constexpr double kRemainder = 0.8;

struct Chance {
  double mean, relative_variance;
  double shuffled_variance;
};

Chance by_chance(const ResidualMoments& moments, Index s, Index t, double n) {
  const double freedom = n - moments.regressors;
  double mean = 1 / freedom, carriers = mean;
  double spread = 2 / (freedom * freedom * (freedom + 2) * (freedom - 1));
  double excess = 1 / ((n + 1) * n * (n - 1) * (n - 2) * (n - 3));
  for (const Index u : {s, t}) {
    const double trace = moments.traces[u], square = moments.overlaps(u, u);
    const double fourth = moments.diagonals(u, u);
    mean *= trace;
    spread *= freedom * square - trace * trace;
    excess *= n * (n + 1) * fourth - (n - 1) * (trace * trace + 2 * square);
    carriers *= trace * trace / fourth;
  }
  const double relative = (spread + excess) / (mean * mean);
  if (moments.pair_squares.rows() == 0) return {mean, relative, spread + excess};
  // Both sides may be noisiest at the same given values, which shuffling would hide. The rows' own
  // products show that. But if few rows carry them, a low value may only be luck.
  const double trust = 1 / (1 + std::pow(kFewCarriers / carriers, 2));
  const double seen = moments.diagonals(s, t) * moments.restoring(s, t);
  return {std::max(seen, mean + trust * (seen - mean)),
          relative + trust * (2 * moments.pair_squares(s, t) - relative), spread + excess};
}

// A feature block's kernel is its diagonal d, which says how unusual each row is, plus a rest O
// whose rows sum to 0. These are their cubic sums, with d taken about its mean.
struct CubicSums {
  double triangles;  // tr O³.
  double pairs;      // Σ O(i, j)³.
  double loops;      // Σ d(i) O(i, j)².
  double bridges;    // Σ d(i) O(i, j) d(j).
  double rows;       // Σ d(i)³.
};

// `pairs` would take quadratic time, so it is replaced by its value for a single feature.
CubicSums cubic_sums(const ResidualMoments& moments, Index s, double n) {
  const double trace = moments.traces[s], square = moments.overlaps(s, s), mean = trace / n;
  const double second = moments.diagonals(s, s), third = moments.diagonal_cubes[s];
  const double lopsided = moments.lopsidedness[s], weighted = moments.weighted_squares[s];
  // O is the kernel less the centred form of the diagonal matrix e = scale (d - shift).
  const double scale = n / (n - 2), shift = mean / (n - 1), e1 = scale * (trace - n * shift);
  const double e2 = scale * scale * (second - shift * (2 * trace - n * shift));
  const double de2 = scale * scale * (third - shift * (2 * second - shift * trace));
  const double e3 = scale * (de2 - shift * e2);
  const double triangles = moments.cubes[s] - 3 * scale * (weighted - shift * square) +
                           3 * (de2 - scale * scale * lopsided / n) - e3 * (1 - 3 / n) -
                           3 * e1 * e2 / (n * n) + std::pow(e1 / n, 3);
  const double spread = second - mean * trace,
               rows = third - 3 * mean * spread - n * std::pow(mean, 3);
  return {triangles, std::max(lopsided - third, 0.0),
          weighted - mean * square - third + mean * second, lopsided - rows - mean * spread, rows};
}

// The leading terms of the third cumulant over shuffles. All but the first come from rare values.
double third_cumulant(const CubicSums& a, const CubicSums& b, double n) {
  const double m = n - 2;
  return 8 * a.triangles * b.triangles / (m * m * m) + a.rows * b.rows / m +
         (4 * a.pairs * b.pairs + 12 * a.loops * b.loops + 6 * a.bridges * b.bridges) / (m * m);
}

// A pair's statistic over its mean, less what the regression may have missed. A series of ever
// rougher regressors leaves about as much as its later half has found, beyond chance.
double without_remainder(const ResidualMoments& moments, Index s, Index t, const Chance& chance,
                         double n) {
  const double ratio = moments.overlaps(s, t) / chance.mean;
  const double noise = moments.rough / (n - moments.regressors);
  const double found = moments.rough_overlaps(s, t) / chance.mean -
                       noise * (1 + std::sqrt(chance.relative_variance));
  if (ratio <= 1 || found <= 0) return ratio;
  return 1 + std::pow(std::max(std::sqrt(ratio - 1) - kRemainder * std::sqrt(found), 0.0), 2);
}

struct Score {
  double value, skew;
};

// What the design effect adds to the statistic is a sum of fewer squares than the rest. The
// logarithm turns the tail of Student's t, for an estimated factor, into about that of a normal.
Score with_design_effect(double ratio, double variance, double skew, const DesignEffect& effect) {
  const double added = 1 - 1 / effect.factor, few = effect.concentration;
  double third = skew * std::pow(variance, 1.5);
  third += std::pow(added, 3) * std::max(8 * std::pow(few, 1.5) - third, 0.0);
  variance += added * added * std::max(2 * few - variance, 0.0);
  ratio /= effect.factor;
  if (effect.doubt > 0) ratio = std::log1p(ratio * effect.doubt) / effect.doubt;
  return {(ratio - 1) / std::sqrt(variance), third / std::pow(variance, 1.5)};
}

}  // namespace

Evidence weigh_evidence(const ResidualMoments& moments,
                        const std::vector<FeatureBlock>& feature_blocks, Index rows,
                        const MatrixView& weights, const std::vector<DesignEffect>& effects) {
  if (rows - moments.regressors < kLeastFreedom) return {};
  const Columns& overlaps = moments.overlaps;
  const auto varies = [&](Index s) {
    return moments.traces[s] >
           kNegligible * rows * (feature_blocks[s].end - feature_blocks[s].begin);
  };
  // 1 if the features' variances are equal, and more if a few dominate.
  const auto unevenness = [&](Index s) {
    return moments.cubes[s] * moments.traces[s] / (overlaps(s, s) * overlaps(s, s));
  };
  std::vector<std::pair<Index, Index>> pairs;
  Vector areas, shares;
  double statistic = -kInfinity;
  for (Index s = 0; s < weights.rows; ++s) {
    for (Index t = weights.rows; t < length(feature_blocks); ++t) {
      if (!varies(s) || !varies(t)) continue;
      const Chance chance = by_chance(moments, s, t, rows);
      if (!(chance.relative_variance > kNegligible)) continue;
      const double deviation = std::sqrt(chance.relative_variance);
      const double of_normal_rows = 2 * deviation * unevenness(s) * unevenness(t);
      const double of_shuffles =
          third_cumulant(cubic_sums(moments, s, rows), cubic_sums(moments, t, rows), rows) /
          std::pow(chance.shuffled_variance, 1.5);
      const Score score = with_design_effect(
          without_remainder(moments, s, t, chance, rows), chance.relative_variance,
          std::max(of_normal_rows, of_shuffles), effects[s * weights.cols + t - weights.rows]);
      statistic = std::max(statistic, score.value);
      areas.push_back(tail_area(score.value, score.skew));
      shares.push_back(weights(s, t - weights.rows));
      pairs.emplace_back(s, t);
    }
  }
  if (pairs.empty()) return {};

  const auto cosine = [&](Index s, Index t) {
    return overlaps(s, t) / std::sqrt(overlaps(s, s) * overlaps(t, t));
  };
  Columns correlation(length(pairs), length(pairs));
  for (Index a = 0; a < length(pairs); ++a) {
    for (Index b = 0; b <= a; ++b) {
      const double own =
          cosine(pairs[a].first, pairs[b].first) * cosine(pairs[a].second, pairs[b].second);
      correlation(a, b) = correlation(b, a) = kLikeness + (1 - kLikeness) * own;
    }
  }
  return {statistic, combined_area(areas, shares, correlation)};
}

}  // namespace itl::measures
