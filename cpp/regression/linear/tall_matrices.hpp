// Products of tall matrices, by bands of rows. No result depends on the number of threads.
#pragma once

#include <functional>

#include "infra/buffer.hpp"
#include "infra/parallel.hpp"
#include "infra/vectors.hpp"

namespace itl::regression::linear {

// Calls body(part, begin, count) for each band. The bands of one part come in order.
Index parts_of(const Columns& x);
void for_each_band(const Columns& x, double cycles_per_cell, Context& context,
                   const std::function<void(Index, Index, Index)>& body);

Columns transposed(const Columns& x);
Vector squared_norms(const Columns& x);  // Of the rows.

Vector times(const Columns& x, const Vector& v, Context& context);             // X v
Columns times(const Columns& x, const Columns& right, Context& context);       // X R
Vector transposed_times(const Columns& x, const Vector& v, Context& context);  // Xᵀ v
Columns gram(const Columns& x, const Vector& weights, Context& context);       // Xᵀ W X, lower half

}  // namespace itl::regression::linear
