// Linear interpolation between ascending knots, constant beyond them.
#pragma once

#include <algorithm>

#include "infra/vectors.hpp"

namespace itl::regression {

struct Between {
  Between(const double* knots, Index count, double x) {
    for (Index left = count; left > 1; left -= left / 2) {
      below += (knots[below + left / 2] <= x) * (left / 2);
    }
    above = std::min(below + 1, count - 1);
    if (x > knots[below] && above > below) {
      share = (x - knots[below]) / (knots[above] - knots[below]);
    }
  }
  Between(const Vector& knots, double x) : Between(knots.data(), length(knots), x) {}

  template <class Values>
  double of(const Values& values) const {
    return values[below] + share * (values[above] - values[below]);
  }

  Index below = 0, above;
  double share = 0;  // Of the knot above.
};

}  // namespace itl::regression
