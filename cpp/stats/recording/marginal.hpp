// The distinct values of a column, and the observations that each stands for.
#pragma once

#include "infra/parallel.hpp"
#include "stats/counts.hpp"

namespace itl::stats {

struct Marginal {
  Buffer<double> values;  // Ascending.
  Amounts amounts;

  // The last position whose value is at most this one.
  Index find(double value) const {
    return std::upper_bound(values.begin(), values.end(), value) - values.begin() - 1;
  }
};

// Values that differ by floating-point error alone are made equal, in `x` too.
Marginal marginal_of(double* x, Index n, const Amounts& amounts, Context& context);

}  // namespace itl::stats
