// The uncertainty of a maximum of correntropy.
#pragma once

#include "regression/linear/ascent.hpp"

namespace itl::regression::linear {

struct Uncertainty {
  Vector errors, freedoms;  // Of each contrast. NaN if no row is spare.
  Columns root;             // On even noise of deviation s, the coordinates' covariance is s² R Rᵀ.
  Vector spreads;           // Each row's |x R|².
};

// The sandwich formula, for each column of `contrasts`. The part of a row's noise that the fit
// absorbs is made up from the average row's, and the degrees of freedom are Satterthwaite's. Row i
// stands for draws[i] observations.
Uncertainty uncertainty_of(const Design& design, const Maximum& maximum, double width,
                           const Vector& draws, const Columns& contrasts, Context& context);

}  // namespace itl::regression::linear
