// Are equal rows separate draws, or copies of one observation?
//
// They are separate draws as far as chance explains them, and copies beyond that. What chance gives
// comes from the neighbouring cells where the rows lie on a lattice, and otherwise from the
// columns' own frequencies.
#pragma once

#include <functional>
#include <vector>

#include "infra/vectors.hpp"
#include "stats/counts.hpp"

namespace itl::stats {

// For any table. If the columns were independent, an observation would equal row i with the chance
//
//   p_i = Π_c (the share of the other rows' observations that have row i's value in column c),
//
// so row i stands for min(count_i, 1 + kChanceAllowance N p_i) of the N observations. One column of
// unrounded values makes p_i = 0. A column with under kFewValues values holds levels, and there the
// row's own observations count too.
//
// Returns that for each of the distinct rows at `positions`, which `amounts` counts. `lead`
// is one more column, such as the targets, or null. No value may be NaN.
Vector separate_draws(const MatrixView& table, const double* lead,
                      const std::vector<Index>& positions, const Amounts& amounts);

// For rows on a lattice, where the ties decide a kernel's width. Copies make the cells' counts vary
// more than Poisson's. If they do, a row's twins by chance are the mean count of the two cells
// beside it; otherwise, or if the ties are `trusted`, they are its own count less 1.
//
// Only `rows` get any. Those come in order along lines of cells: `distance(k)` is the number of
// cells from rows[k - 1] to rows[k], or infinity where a line begins.
Buffer<double> chance_twins(const std::vector<Index>& rows, const Buffer<double>& counts,
                            const std::function<double(Index)>& distance, bool trusted);

// The ordered pairs of observations that tie, other than with their `twins`.
double pairs_in(const Buffer<double>& counts, const Buffer<double>& twins = {});

}  // namespace itl::stats
