// Shannon's mutual information of pairs of single columns.
#pragma once

#include "infra/parallel.hpp"
#include "measures/dependence/ranks.hpp"

namespace itl::measures {

// One value for each of `count` pairs of column numbers, from the rows in which neither is missing;
// 0 if there are fewer than two. The columns are equally long. A column paired with itself gives
// the entropy of its distinct values.
Vector pair_information(const std::vector<RankedColumn>& columns, const Index* pairs, Index count,
                        Context& context);

}  // namespace itl::measures
