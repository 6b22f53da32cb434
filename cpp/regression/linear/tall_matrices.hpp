// Dense linear algebra on tall matrices. No result depends on the number of threads.
#pragma once

#include <vector>

#include "infra/buffer.hpp"
#include "infra/parallel.hpp"
#include "stats/decompositions.hpp"

namespace itl::regression {

using stats::Cholesky;

double worth_sharing(double cycles);  // The cycles, or 0 if one thread should take them all.

Columns squared(Columns x);  // Entry by entry.
Columns transposed(const Columns& x);
Vector squared_norms(const Columns& x);  // Of the rows.
// X -= left rightᵀ. Returns the rows' new squared norms.
Vector subtract_outer(Columns& x, const Vector& left, const Vector& right);

Vector times(const Columns& x, const Vector& v, Context& context);             // X v
Columns times(const Columns& x, const Columns& right, Context& context);       // X R
Vector transposed_times(const Columns& x, const Vector& v, Context& context);  // Xᵀ v
Columns gram(const Columns& x, const Vector& weights, Context& context);       // Xᵀ W X, lower half

// The same in single precision, for standardised columns with no far values.
Columns rough_gram(const Columns& x, const Vector& weights, Context& context);

// cᵀ G c for each column c, from the lower half of a Gram matrix.
Vector quadratic_forms(const Columns& gram, const Columns& columns, Context& context);

// A matrix B of full column rank such that X B spans what X does and (X B)ᵀ W (X B) = I.
// If x varies by less than `faint` in some direction, the axes are its principal ones.
// A direction with under 3e-7 of the largest deviation is kept only if it has more than `noise`.
Columns whitening(const Columns& x, const Vector& weights, Context& context, double faint = 0,
                  double noise = kInfinity);

// xᵀ G⁻¹ x for each row x; infinite if it points in a direction that G knows nothing of.
Vector leverages_of(const Columns& rows, const Cholesky& gram, Context& context);

}  // namespace itl::regression
