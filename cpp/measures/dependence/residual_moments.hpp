// The sums behind the tests of independence: covariances of features, less what others explain.
// The first `regressors` features, from the constant, explain the rest by least squares.
#pragma once

#include "infra/parallel.hpp"
#include "measures/dependence/features.hpp"

namespace itl::measures {

// The explained part of each other feature, at every row.
Columns fitted_features(const Features& features, Index regressors, Context& context);

// A further residual: an earlier one times a regressor.
struct Modulation {
  Index residual, regressor;
};

struct View {
  Index begin, end;  // Among the residuals.
};

// Every feature is first scaled to unit variance. With F the residuals of view s, K_s = F Fᵀ.
struct ResidualMoments {
  double regressors;     // How many of them are independent.
  Vector traces, cubes;  // tr K_s and tr K_s³.
  Columns overlaps;      // tr K_s K_t.
  Columns diagonals;     // The sum over i of K_s(i, i) K_t(i, i).
  // Two ratios, from a sample of the rows. They are empty if the constant is the only regressor.
  Columns pair_squares;  // The sum over i ≠ j of (K_s(i, j) K_t(i, j))², to `diagonals` squared.
  Columns restoring;     // `diagonals` with each row's term over 1 - its leverage, to `diagonals`.
};

ResidualMoments residual_moments(const Features& features, Index regressors,
                                 const std::vector<Modulation>& modulations,
                                 const std::vector<View>& views, Context& context);

}  // namespace itl::measures
