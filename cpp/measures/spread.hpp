// Each column's standard deviation without its outliers: smooth in the data, yet robust.
#pragma once

#include "infra/common.hpp"

namespace itl {

// Writes each column's deviation over the values within four robust standard deviations of its
// median; 0 for a constant column. `slopes`, unless null, receives d log deviation / d x[i][c],
// row by row. Needs at least one row, and finite values.
void trimmed_deviations(const MatrixView& x, double* deviations, double* slopes);

}  // namespace itl
