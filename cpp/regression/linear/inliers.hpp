// From a tight fit of some rows to an efficient fit of all that agree with it.
#pragma once

#include "regression/linear/weighted_rows.hpp"

namespace itl::regression {

inline constexpr double kCut = 3;  // Rows within this many standard deviations are inliers.

// Least squares on the inliers, and their standard deviation, which may not exceed the given fit's.
// A row outside the cut is let in if the fit is too uncertain there to reject it, so that sound
// rows of high leverage are not lost.
Estimate fit_inliers(const WeightedRows& rows, Estimate fit, double least_scale, Context& context);

}  // namespace itl::regression
