// Brings raw columns to the scale that a network can learn from.
#pragma once

#include <vector>

#include "infra/common.hpp"
#include "infra/parallel.hpp"

namespace itl::zedm {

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

  // Scales rows that lie `stride` apart, in place. False if a value was not finite.
  bool apply(double* rows, Index count, Index columns, Index stride) const;

  void apply_to_table(double* table, Index rows, Index columns, Context& context) const;

 private:
  // Halved values are subtracted, since their difference cannot overflow.
  std::vector<double> half_centres_;
  std::vector<double> factors_;
};

}  // namespace itl::zedm
