// Weighted rows of a regression, and the steps that every stage of the fit takes on them.
#pragma once

#include <memory>

#include "regression/linear/tall_matrices.hpp"

namespace itl::regression {

// No scale falls below this, in units of the target's own spread: an exact fit has none.
inline constexpr double kSmallestScale = 1e-13;

inline constexpr double kCut = 3;  // Rows within this many standard deviations are inliers.
inline constexpr double kTiedShare = 0.25;  // A value with more of the weight is much tied.

struct Estimate {
  Vector coefficients;
  double scale = kInfinity;  // The residuals' standard deviation, if they are normal.
};

struct WeightedRows {
  std::shared_ptr<const Columns> columns;  // Copies of the rows may differ in their weights alone.
  Vector y;
  Vector weights;

  const Columns& x() const { return *columns; }
  void set_x(Columns x) { columns = std::make_shared<const Columns>(std::move(x)); }
  Index count() const { return length(y); }
  WeightedRows gather(const std::vector<Index>& positions) const;
  Vector residuals(const Vector& coefficients, Context& context) const;
  // Adds the least-squares fit of the residuals, with `row_weights` in place of the rows' own.
  void refit(Vector& coefficients, const Vector& residuals, const Vector& row_weights,
             Context& context) const;
  // weights[i] exp(-residuals[i]² / 2 width²)
  Vector kernel_weights(const Vector& residuals, double width) const;
};

// The weights, with 0 where the residual's size exceeds the limit.
Vector within(Vector weights, const Vector& residuals, double limit);

// Each row's part in the curvature of correntropy, from its kernel weight.
Vector bends(Vector weights, const Vector& residuals, double width);

}  // namespace itl::regression
