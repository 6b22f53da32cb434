// The distinct values of a column, and the observations that each stands for.
#pragma once

#include "infra/parallel.hpp"
#include "stats/counts.hpp"

namespace itl::stats {

struct Tally {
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

// Copies that differ only in their precision are made equal, in `x` too.
Tally tally_of(double* x, Index n, const Amounts& amounts, Context& context);

}  // namespace itl::stats
