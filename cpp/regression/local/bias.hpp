// The bias of a fit at one width per column, which its standard errors must hold.
//
// Bias grows as the widths squared, so a fit at widths narrower by the root of 2 has half as much,
// and twice the difference of the two estimates it. That estimate is noisy, and passes through 0
// where the bias does not. So its square at a place is averaged with its mean square nearby.
#pragma once

#include "regression/local/widening.hpp"

namespace itl::regression::local {

// By site: the weight of the estimate there, which is 0 outside a sample, and its square.
struct Biases {
  Vector weights, squares;
};

Biases biases_of(const Layout& layout, const Sites& sites, const Vector& widths, Context& context);

// At the queries, where the smoother's fits are `values`. They are 0 if no site has a weight,
// as in a model that was saved without biases.
Vector squared_biases(const Smoother& smoother, const Biases& biases, const Columns& queries,
                      const Vector& values, const Vector& widths, Context& context);

}  // namespace itl::regression::local
