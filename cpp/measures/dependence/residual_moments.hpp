// The sums behind the tests of independence: covariances of features, less what others explain.
#pragma once

#include "infra/parallel.hpp"
#include "measures/dependence/features.hpp"

namespace itl::measures {

// The first `regressors` features, from the constant, explain the rest by least squares. Each
// stratum of rows also has a constant of its own, and its own slope for each `sloped` regressor.
struct Design {
  Features features;
  Index regressors;
  Index rough;  // So many of the regressors, the last ones, gauge what the regression misses.
  const Rank* strata;  // One for each row, with no number unused; or null.
  std::vector<Index> sloped;
};

// The explained part of each other feature, at every row.
Columns fitted_features(const Design& design, Context& context);

struct Residuals {
  Columns values;  // The rest of each other feature, in its standard deviations.
  double freedom;  // The rows, less the independent coefficients.
};

Residuals residual_features(const Design& design, Context& context);

// A further residual: an earlier one times a regressor.
struct Modulation {
  Index residual, regressor;
};

struct FeatureBlock {
  Index begin, end;  // Among the residuals.
};

// Every feature is first scaled to unit variance. With F the residuals of feature block s, K_s = F
// Fᵀ.
struct ResidualMoments {
  double regressors;       // How many of them are independent.
  double rough;            // The same, of the rough ones.
  Columns rough_overlaps;  // `overlaps`, of the part of the features that only those explain.
  Vector traces, cubes;    // tr K_s and tr K_s³.
  Columns overlaps;        // tr K_s K_t.
  Columns diagonals;       // The sum over i of K_s(i, i) K_t(i, i).
  Vector diagonal_cubes;   // The sum over i of K_s(i, i)³.
  Vector lopsidedness;     // The sum over i and j of K_s(i, i) K_s(i, j) K_s(j, j).
  // The sum over i and j of K_s(i, i) K_s(i, j)², as if each feature were an eigenvector.
  Vector weighted_squares;
  // Two ratios, from the `sample` of the rows. They are empty if it is.
  Columns pair_squares;  // The sum over i ≠ j of (K_s(i, j) K_t(i, j))², to `diagonals` squared.
  Columns restoring;     // `diagonals` with each row's term over 1 - its leverage, to `diagonals`.
};

ResidualMoments residual_moments(const Design& design, const std::vector<Index>& sample,
                                 const std::vector<Modulation>& modulations,
                                 const std::vector<FeatureBlock>& feature_blocks, Context& context);

}  // namespace itl::measures
