// Rows that belong together, and so cannot nearly all be outliers.
#pragma once

#include "regression/linear/sample.hpp"

namespace itl::regression {

// The rows that each flag among the first standardised `columns` marks, and those that none does.
std::vector<std::vector<Index>> flagged_groups(const Columns& inputs, Index columns);

// The least scale of the noise at which no group is mostly outliers. The groups are the sample's
// own, and the rows whose target is not its most common value, if that value is much tied.
double scale_for_groups(const Sample& sample, const Vector& residuals);

}  // namespace itl::regression
