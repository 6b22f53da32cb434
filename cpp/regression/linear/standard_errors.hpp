// How uncertain a maximum of correntropy is.
#pragma once

#include "regression/linear/ascent.hpp"

namespace itl::regression {

// The standard error of each column of `contrasts` times the coefficients, by the sandwich formula,
// which lets the noise differ from row to row. Row i stands for counts[i] observations.
//
// Corrections matter where few rows decide a coefficient. The share of a row's noise that the
// fit absorbs, its leverage, is made up from the average row's. And each error is widened as
// Student's 95% interval would be, at Satterthwaite's degrees of freedom. In an even
// table, every row is taken to have the same leverage.
Vector standard_errors(const WeightedRows& rows, const Vector& counts, const Maximum& maximum,
                       const Columns& contrasts, bool is_even, Context& context);

}  // namespace itl::regression
