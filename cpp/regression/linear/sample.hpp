// The rows from which the start is found: all of a small table's, or some that stand for them.
#pragma once

#include <functional>

#include "regression/linear/weighted_rows.hpp"

namespace itl::regression {

struct Sample {
  WeightedRows rows;             // Weighted by how many observations each is, with a mean of 1.
  std::vector<Index> positions;  // In the table.
  Vector shares;                 // Weights under which the rows stand for the table.
  Vector discounts;              // For leverage, from 1 for ordinary rows down to 0.
  double repeats = 1;            // How many observations a weight of 1 stands for.
  std::vector<std::vector<Index>> groups;  // See `flagged_groups`.
};

// With no discounts and no groups. Row i stands for counts[i] observations. `leverages`, if any,
// gives the rows' own times their number, and is called only if the table is large.
Sample draw_sample(const WeightedRows& rows, const Vector& counts,
                   const std::function<Vector()>& leverages);

// Lowers the largest value to the next, if that is positive. Returns its position and what it was.
std::pair<Index, double> lower_the_largest(Vector& values);

}  // namespace itl::regression
