// Weighted rows of a regression, and the steps that every stage of the fit takes on them.
#pragma once

#include "regression/linear/tall_matrices.hpp"

namespace itl::regression {

// No scale falls below this, in units of the target's own spread: an exact fit has none.
inline constexpr double kSmallestScale = 1e-13;

struct Estimate {
  Vector coefficients;
  double scale = kInfinity;  // The residuals' standard deviation, if they are normal.
};

struct WeightedRows {
  Columns x;
  Vector y;
  Vector weights;

  Index count() const { return x.rows(); }
  WeightedRows gather(const std::vector<Index>& positions) const;
  Vector residuals(const Vector& coefficients, Context& context) const;
  // Adds the least-squares fit of the residuals, with `row_weights` in place of the rows' own.
  void refit(Vector& coefficients, const Vector& residuals, const Vector& row_weights,
             Context& context) const;
  // weights[i] exp(-residuals[i]² / 2 width²)
  Vector kernel_weights(const Vector& residuals, double width) const;
};

}  // namespace itl::regression
