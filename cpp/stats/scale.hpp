// Centres and scales that outliers do not move.
#pragma once

#include "infra/buffer.hpp"
#include "infra/vectors.hpp"

namespace itl::stats {

// A sample of this many rows gives a rough centre and scale.
inline constexpr Index kScaleRows = 127;

// Each column's median over a few of its rows.
Vector rough_centre(const Columns& points);

// The standard deviation that the median distance from `centre` implies for normal values. Values
// at the centre are left out, so it is 0 only if all are there. No weights mean equal ones.
double robust_deviation(Vector values, Vector weights, double centre);

// Writes each column's standard deviation over the values within four robust deviations of its
// median, which is smooth in the data; 0 for a constant column. `slopes`, unless null, receives
// d log deviation / d x[i][c], row by row. Needs at least one row, and finite values.
void trimmed_deviations(const MatrixView& x, double* deviations, double* slopes);

}  // namespace itl::stats
