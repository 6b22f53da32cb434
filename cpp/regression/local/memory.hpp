// Noise that is correlated along the column looks like fine detail, and leave-one-out errors would
// trace it. So each rung is tried with AR(1) noise, and each rung and the stack with independent
// noise, by the likelihood of the residuals' innovations r_i - ρ r_{i-1}.
#pragma once

#include "regression/local/stack.hpp"

namespace itl::regression::local {

// How much that memory inflates the variance of a mean of neighbouring rows, along one column:
// (1 + ρ) / (1 - ρ), averaged over ρ and the fits by their penalised likelihood. `counts` weigh the
// rows.
double variance_inflation(const Rows& rows, const Vector& counts, const Sites& sites,
                          const Fits& fits, const Average& stack);

}  // namespace itl::regression::local
