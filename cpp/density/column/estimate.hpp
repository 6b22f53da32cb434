// The default estimate of one column.
//
// Sums of free Gaussian kernels are fitted to the rows' range, along the data's axis and along a
// logarithmic one. They are averaged with the weights exp((log likelihood - penalty) / kTemper).
// Beyond the range lies half a row at each end, so an edge there needs no test: the higher the
// density at it, the faster that tail falls.
#pragma once

#include "density/column/curve.hpp"
#include "stats/counts.hpp"

namespace itl::density {

// `values` is one finite column within the bounds, which may be infinite. Throws as `read_rows`.
CurveParts estimate_column(Columns values, const stats::Amounts& amounts, double low, double high,
                           Context& context);

}  // namespace itl::density
