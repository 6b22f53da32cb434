// The user's table in the form that the fit works on, and the way back to its units.
#pragma once

#include "regression/linear/weighted_rows.hpp"

namespace itl::regression {

// Half of a column's median and of its robust standard deviation, so that no difference overflows.
// A constant column has an infinite spread, which makes it zero.
struct ColumnScale {
  double centre = 0;
  double spread = 1;
  bool is_tied = false;  // One value holds much of the weight, as in an indicator column.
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
  // standardised, and the columns are independent, with unit scatter where no row is extreme.
  const WeightedRows& rows() const { return rows_; }
  // All of the rows or a sample that stands for them, with weights that also discount leverage.
  const WeightedRows& central_rows() const { return central_; }
  const Vector& discounts() const { return discounts_; }  // Of those rows, from 0 to 1.

  double target_spread() const { return 2 * target_.spread; }
  // The step between the target's values if they are rounded and much tied, in rows()' units.
  double target_step() const { return target_step_; }
  // The coefficients of the user's columns, then the intercept.
  Vector in_user_units(const Vector& coefficients, Context& context) const;

 private:
  void standardise(const MatrixView& x, const double* y, const std::vector<Index>& order,
                   Scaling scaling, Context& context);
  void choose_central_rows(const Columns& standard, const Vector& shrinkage, Context& context);

  bool intercept_;
  std::vector<ColumnScale> columns_;
  Index peaked_columns_ = 0;
  ColumnScale target_;
  double target_step_ = 0;
  Columns basis_;
  WeightedRows rows_, central_;
  Vector discounts_;
};

}  // namespace itl::regression
