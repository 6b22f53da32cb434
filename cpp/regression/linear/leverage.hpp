// How far each row's inputs lie from the bulk of the others.
#pragma once

#include "regression/linear/weighted_rows.hpp"

namespace itl::regression {

// 1 for ordinary rows, and falling quickly towards 0 beyond them. The first length(tied) columns
// of `inputs` are standardised. Tied ones count only where they are extreme: a rare category is
// no outlier.
Vector leverage_discounts(const Columns& inputs, const std::vector<bool>& tied,
                          const Vector& weights, Context& context);

}  // namespace itl::regression
