// The user's table as the fit sees it: distinct rows in an order of their own, centred.
#pragma once

#include "regression/linear/tall_matrices.hpp"

namespace itl::regression::linear {

// In units of the target's spread, no scale is smaller than the first, since an exact fit has none,
// and no residual is larger than the second, so that its powers stay finite.
inline constexpr double kLeastScale = 1e-13, kLargestResidual = 1e60;

inline double bounded(double residual) {  // NaN counts as large.
  return residual < kLargestResidual ? std::max(residual, -kLargestResidual) : kLargestResidual;
}

struct Rows {
  Columns x;  // Then a column of ones, if there is an intercept.
  Vector y;
  // The user's weights with a cap, so that a few heavy rows are no majority. They add up to the
  // effective number of observations. The starts and the likelihood use them.
  Vector counts;

  Vector residuals(const Vector& coefficients, Context& context) const;
};

// Inputs and targets are halved before they are centred, so that no difference overflows. The
// targets are then divided by `unit`.
struct Table : Rows {
  // `weights` is null or non-negative, and not all zero.
  Table(const MatrixView& x, const double* y, const double* weights, bool intercept,
        Context& context);

  std::vector<Index> positions;  // In the user's table.
  Vector weights;                // They add up to Kish's effective size.
  Vector draws;                  // The independent observations that each row stands for.
  Vector centres;
  double target_centre, unit;
  // The chance that two observations share a target. For a rounded target it is about the deviation
  // of the rounding, and as the least scale it keeps ties from passing for an exact fit.
  double resolution;
};

// All of a small table's rows, or a systematic sample in which rows of high leverage, such as those
// of a rare category, are drawn more often.
Rows sample_of(const Table& table, const Vector& leverages);

}  // namespace itl::regression::linear
