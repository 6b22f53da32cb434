// The default estimate of a table: Gaussian mixtures, stacked by cross-validation.
//
// Each member is fitted with 1, 2, 4, ... kernels for as long as that helps, and these sizes are
// weighted to maximise the likelihood of the rows that the members left out.
#pragma once

#include "density/table/ensemble.hpp"
#include "reflection/images.hpp"

namespace itl::density {

struct TableFit {
  Ensemble ensemble;
  Vector folds;  // Of each row.
};

// `levels` has each column's number of them, or 0 for numbers. A missing cell is +infinity,
// which can be sorted. Throws as `read_rows`.
TableFit estimate_table(const MatrixView& table, const stats::Amounts& amounts,
                        const std::vector<Index>& levels, const reflection::Bounds& bounds,
                        Context& context);

}  // namespace itl::density
