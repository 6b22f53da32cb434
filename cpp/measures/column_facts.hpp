// What the measures' automatic widths need to know of each column.
#pragma once

#include "infra/parallel.hpp"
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

// The values that are observed far more often than their neighbours, ascending.
Vector atoms_of(Vector ascending, Context& context);

}  // namespace itl::measures
