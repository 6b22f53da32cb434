// The search for a fit that outliers cannot capture.
#pragma once

#include "regression/linear/refitter.hpp"
#include "regression/linear/weighted_rows.hpp"

namespace itl::regression {

// An S-estimate (Rousseeuw and Yohai) with the Gaussian kernel: the fit whose correntropy reaches
// one half at the narrowest width. Almost half of the weight may be arbitrarily wrong. Needs more
// rows than columns. No scale falls below `least_scale`.
Estimate tightest_fit(const WeightedRows& rows, double least_scale, Refitter& refitter,
                      Context& context);

}  // namespace itl::regression
