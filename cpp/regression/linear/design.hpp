// The user's table in the form that the fit works on, and the way back to its units.
#pragma once

#include <optional>

#include "regression/linear/sample.hpp"

namespace itl::regression {

// Half of a column's median and of its robust standard deviation, so that no difference overflows.
// A constant column has an infinite spread, which makes it zero.
struct ColumnScale {
  double centre = 0;
  double spread = 1;
  bool is_tied = false;  // One value holds much of the weight, as in an indicator column.
  double rounding = 0;   // The share of the spread by which rounding alone may move its values.
  bool is_float32 = false;
};

// By its bulk, a column's far values are suspect. By its whole range, none counts as far.
enum class Scaling { kByBulk, kByRange };

class Design {
 public:
  // `weights` is null or non-negative, and not all zero.
  Design(const MatrixView& x, const double* y, const double* weights, bool intercept,
         Scaling scaling, Context& context);

  // How many columns have values far outside their bulk, other than one code for "missing".
  Index peaked_columns() const { return peaked_columns_; }
  // False if every row is too far out in some column. Nothing can then be fitted.
  bool has_rows() const { return total(rows_.weights) > 0; }

  // The distinct rows in an order of their own, with weights of mean 1. The target is
  // standardised, and the columns are independent, with unit scatter where no row is extreme,
  // unless the table is even.
  const WeightedRows& rows() const { return rows_; }
  const Vector& counts() const { return counts_; }  // How many observations each row stands for.
  const Sample& sample() const { return sample_; }
  // The factor of the Gram matrix, if the table is even (see `scatter_if_even`). Its columns are
  // then only standardised.
  const std::optional<Cholesky>& even_scatter() const { return even_scatter_; }

  // The columns of rows() along which the inputs vary no more than their rounding might.
  std::vector<Index> faint_axes() const;
  void drop_axes(const std::vector<Index>& axes);  // Ascending.
  // Takes the weight from one of the sample's rows, in rows() alone.
  void leave_out(Index row) { rows_.weights[sample_.positions[row]] = 0; }

  double target_spread() const { return 2 * target_.spread; }
  // The step between the target's values if they are rounded and much tied, in rows()' units.
  double target_step() const { return target_step_; }
  // Its columns turn coefficients into those of the user's columns and the intercept, but for
  // units.
  Columns contrasts() const;
  // Of those values or their errors. Only an intercept itself is `shifted` by the target's centre.
  Vector in_user_units(Vector values, bool shifted) const;

 private:
  Columns standardise(const MatrixView& x, const double* y, const std::vector<Index>& order,
                      Scaling scaling, Context& context);

  void choose_axes_and_sample(Context& context);

  bool intercept_;
  std::vector<ColumnScale> columns_;
  Index peaked_columns_ = 0;
  ColumnScale target_;
  double target_step_ = 0;
  Columns basis_;
  WeightedRows rows_;
  Vector counts_;
  Sample sample_;
  std::optional<Cholesky> even_scatter_;
};

}  // namespace itl::regression
