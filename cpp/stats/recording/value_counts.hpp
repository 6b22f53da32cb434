// The distinct values of a column, and the observations that each stands for.
#pragma once

#include "infra/parallel.hpp"
#include "stats/counts.hpp"

namespace itl::stats {

struct ValueCounts {
  Buffer<double> values;  // Ascending.
  Amounts amounts;

  Index size() const { return length(values); }
  double count(Index k) const { return amounts.count(k); }
  double gap(Index k) const { return values[k + 1] - values[k]; }
  // The last position whose value is at most this one.
  Index find(double value) const {
    return std::upper_bound(values.begin(), values.end(), value) - values.begin() - 1;
  }
};

// Values that differ only in their precision, as 0.3 does from 0.1 + 0.2 and from its float32 copy,
// are made equal, in `x` too. The sign of them is that far more gaps are tiny beside their
// neighbours than random gaps would be.
ValueCounts count_values(double* x, Index n, const Amounts& amounts, Context& context);

}  // namespace itl::stats
