// Forward selection of columns, by the evidence that each adds to a model of the target.
#pragma once

#include "infra/parallel.hpp"
#include "measures/dependence/ranks.hpp"

namespace itl::measures {

struct Selection {
  std::vector<Index> order;
  Vector gains;  // In nats per row. What the model loses without each.
};

// Chooses as many as repay the cost of naming them, but from `least` to `most`. Only the columns
// may have missing cells.
Selection select_columns(const std::vector<RankedColumn>& columns, const RankedColumn& target,
                         Index least, Index most, Context& context);

}  // namespace itl::measures
