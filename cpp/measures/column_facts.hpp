// What the measures' automatic widths need to know of each column.
#pragma once

#include "infra/vectors.hpp"

namespace itl::measures {

struct ColumnFacts {
  Vector medians;
  Vector deviations;     // Without outliers; 0 for a constant column.
  bool is_tied = false;  // Whether most of some column's values repeat another.
  Vector least_widths;   // What each column's rounding allows.
};

// Each column is finite and ascending, and contiguous.
ColumnFacts describe(const MatrixView& columns);

}  // namespace itl::measures
