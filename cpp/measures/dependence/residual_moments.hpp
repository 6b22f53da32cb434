// The sums behind the tests of independence: covariances of polynomials of the ranks, less what the
// given columns explain. The features are made a block of rows at a time, and never stored.
#pragma once

#include <array>

#include "infra/buffer.hpp"
#include "infra/parallel.hpp"
#include "measures/dependence/ranks.hpp"

namespace itl::measures {

// Legendre's polynomial of a column's rank, as a mean over the ranks that a tie spans. For a
// discrete column, the centred indicator of rank `degree` - 1. Degree 0 is the constant.
struct Factor {
  Index column, degree;
};
inline constexpr Index kMostFactors = 4;
using Feature = std::array<Factor, kMostFactors>;  // Their product.

struct View {
  Index begin, end;  // Among the features that follow the regressors.
};

// Each feature is scaled to unit variance and then replaced by its residual. With F the residuals of
// view s, K_s = F Fᵀ.
struct ResidualMoments {
  double regressors;       // How many of them are independent.
  Vector traces, cubes;    // tr K_s and tr K_s³.
  Columns overlaps;        // tr K_s K_t.
  Columns diagonals;       // The sum over i of K_s(i, i) K_t(i, i).
  // From a sample of the rows: the sum over i ≠ j of (K_s(i, j) K_t(i, j))², over the square of
  // `diagonals`. Empty unless there is a regressor besides the constant.
  Columns pair_squares;
};

// The first `regressors` features are those of the given columns, from the constant.
ResidualMoments residual_moments(const std::vector<RankedColumn>& columns,
                                 const std::vector<Feature>& features, Index regressors,
                                 const std::vector<View>& views, Context& context);

}  // namespace itl::measures
