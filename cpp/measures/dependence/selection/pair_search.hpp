// Finds pairs of columns that tell more together than apart.
#pragma once

#include "infra/parallel.hpp"
#include "measures/dependence/selection/effects.hpp"

namespace itl::measures {

// The few pairs whose coarse table of the slopes is furthest, by Pearson's chi-square, from what
// its margins explain. In a large table, it looks at a sample of the rows. If there are too many
// pairs even so, it looks at those among the columns with the most `promise`.
std::vector<std::pair<Index, Index>> interacting_pairs(const std::vector<RankedColumn>& columns,
                                                       const Vector& promise,
                                                       const Derivatives& derivatives,
                                                       Context& context);

}  // namespace itl::measures
