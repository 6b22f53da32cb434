// From a tight fit of some rows to least squares on all that agree with it.
#pragma once

#include "regression/linear/refitter.hpp"
#include "regression/linear/weighted_rows.hpp"

namespace itl::regression {

struct Inliers {
  Estimate fit;
  Vector weights;  // The rows' own, and 0 for the outliers.
};

// A forward search (Atkinson and Riani). From the rows near the tight fit, it lets in one row at a
// time, the best predicted first. Of those nested sets it returns the likeliest, if the rows inside
// are normal about one plane and the distances of the rest are log-uniform. A weight of 1 is one
// observation.
Inliers find_inliers(const WeightedRows& rows, const Estimate& tight, double least_scale,
                     Refitter& refitter, Context& context);

}  // namespace itl::regression
