// The distribution of one cell of a table, given the other cells that its row has.
//
// Along one column, each kernel is again a cut normal density beside its atoms, or a chance for
// each level. That is exact for a Gaussian. Where a later column is cut at a limit, the effect on
// it is taken to second order.
#pragma once

#include "density/table/ensemble.hpp"

namespace itl::density {

// Writes each cell's surprise, row by row, or NaN where it is missing. For a level or an atom, that
// is -log P(cell | rest). For a number that lies z_k deviations from kernel k's conditional mean,
//
//   -log Σ_k P(kernel k, no atom | rest) exp(-z_k² / 2),
//
// and more by the log of the factor by which its scale is squeezed beyond the fences. `folds` is as
// for `Ensemble::log_density`.
void cell_surprises(const Ensemble& ensemble, const MatrixView& rows, const double* folds,
                    double* out, Context& context);

enum class Summary { kCdf, kQuantile, kMean, kMeanOfExp };

// Writes a summary for each of a row's `arguments`, which the means ignore. The distribution is
// that of `Ensemble::draw`, without the tails, and a level counts as its code. The rows must have
// a finite cell in that column, which is ignored.
void summarise_conditionals(const Ensemble& ensemble, const MatrixView& rows, Index column,
                            Summary summary, const MatrixView& arguments, double* out,
                            Context& context);

}  // namespace itl::density
