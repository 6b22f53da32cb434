// Are a table's equal rows separate draws, or copies of one observation?
//
// Equal rows are separate draws as far as chance explains them, and copies beyond that. If the
// columns were independent, each observation would equal row i with the chance
//
//   p_i = Π_c (the share of the other rows' observations that have row i's value in column c),
//
// so row i stands for min(count_i, 1 + kChanceAllowance N p_i) of the N observations. One column of
// unrounded values makes p_i = 0. A column with under kFewValues values holds levels, and there the
// row's own observations count too.
#pragma once

#include <vector>

#include "infra/vectors.hpp"
#include "stats/counts.hpp"

namespace itl::stats {

// The separate draws in each of the distinct rows at `positions`, which `amounts` counts. `lead`
// is one more column, such as the targets, or null. No value may be NaN.
Vector separate_draws(const MatrixView& table, const double* lead,
                      const std::vector<Index>& positions, const Amounts& amounts);

}  // namespace itl::stats
