// Brings raw columns to the scale that a network can learn from.
#pragma once

#include <vector>

#include "infra/common.hpp"
#include "infra/parallel.hpp"

namespace itl::zedm {

inline MatrixView band(const MatrixView& matrix, Index first, Index rows) {
  return {matrix.data + first * matrix.row_stride, rows, matrix.cols, matrix.row_stride,
          matrix.col_stride};
}

// Each column's weighted mean and standard deviation, after far outliers have been pulled in. A
// column that is constant, or is so but for rounding, gets a spread of zero. `table` has
// contiguous rows, and the weights' sum is finite.
void measure_columns(const MatrixView& table, const double* weights, double* centres,
                     double* spreads, Context& context);

// z = (x - centre) / spread, or 0 where the spread is zero. Beyond ±2.5, z grows only as the
// logarithm, so that an outlier keeps its order without swamping the other columns.
class Scaling {
 public:
  Scaling() = default;  // Leaves the values as they are.
  Scaling(const double* centres, const double* spreads, Index columns);

  // Writes the rows `stride` apart. `to` may be the rows themselves.
  void apply(const MatrixView& rows, double* to, Index stride) const;

  // Scales a row-major table in place.
  void apply_in_place(double* table, Index rows, Index columns, Context& context) const;

 private:
  // Halved values are subtracted, since their difference cannot overflow.
  std::vector<double> half_centres_;
  std::vector<double> factors_;
};

}  // namespace itl::zedm
