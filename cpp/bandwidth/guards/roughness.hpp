// A cheap look for structure that a kernel width has smoothed away.
#pragma once

#include "bandwidth/likelihood.hpp"
#include "stats/bulk.hpp"

namespace itl::bandwidth {

// The narrowest of the bin widths `widest`, `widest` / 2, ... at which a column's histogram is
// rougher than chance, or infinity. Bins are no narrower than `narrowest`. Where the column spans
// too many bins to look, every width is suspect.
double narrowest_rough_bin(const Likelihood& rows, Index column, const stats::Bulk& bulk,
                           double widest, double narrowest);

}  // namespace itl::bandwidth
