// How far each row's inputs lie from the bulk of the others.
#pragma once

#include <optional>

#include "regression/linear/weighted_rows.hpp"

namespace itl::regression {

inline constexpr double kDiscountPower = 8;  // Of the distance.
inline constexpr double kFarDiscount = 0.1;  // A row that is discounted below this is far.

// 1 for ordinary rows, and falling quickly towards 0 beyond them. The first length(tied) columns
// of `inputs` are standardised. Tied ones count only where they are extreme: a rare category is
// no outlier.
Vector leverage_discounts(const Columns& inputs, const std::vector<bool>& tied,
                          const Vector& weights, Context& context);

// A table is even if it has many columns, well conditioned, and no row, cluster or column's tail
// stands out. Each row then has about the same leverage, and weights that follow the residuals
// barely change the shape of the Gram matrix, so most of the work that grows as n d² can be
// skipped. This returns that matrix's factor for such a table. `norms` are the standardised rows'
// squared ones.
std::optional<Cholesky> scatter_if_even(const Columns& inputs, const Vector& norms,
                                        const Vector& weights, Context& context);

}  // namespace itl::regression
