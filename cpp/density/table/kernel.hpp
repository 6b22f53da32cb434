// One kernel on a table.
//
// A kernel draws each level, and whether a cell is an atom, by its own probabilities. It draws the
// other numbers one after another, each from a normal density whose mean is linear in those before
// it, cut off at the column's limits. Away from these, that is a Gaussian with a full covariance.
#pragma once

#include <cmath>

#include "density/table/layout.hpp"

namespace itl::density {

// A view of one kernel's numbers: its log weight; for each column of numbers, the intercept, the
// deviation, the log height and the slopes; and the log probability of each code.
template <class Number>
struct KernelView {
  Number* first;
  Index dims;

  static Index size_for(const Layout& layout) { return start_of(layout.dims()) + layout.codes(); }
  static Index start_of(Index a) { return 1 + a * (a + 5) / 2; }

  Number& log_weight() const { return *first; }
  Number& intercept(Index a) const { return first[start_of(a)]; }
  double deviation(Index a) const { return first[start_of(a) + 1]; }
  double log_height(Index a) const { return first[start_of(a) + 2]; }
  Number* slopes(Index a) const { return first + start_of(a) + 3; }
  Number* log_chances() const { return first + start_of(dims); }
  double log_chance(std::int32_t code) const { return code == kNoCode ? 0 : log_chances()[code]; }

  void set_deviation(Index a, double value) const {
    first[start_of(a) + 1] = value, first[start_of(a) + 2] = -std::log(value) - kLogSqrt2Pi;
  }
};

inline constexpr Index kMostFactors = 16;  // Of densities, whose product then stays in range.
// A mean is taken to lie at most this many deviations beyond a limit, so some mass is always
// inside.
inline constexpr double kFarthestMean = 2.5;

}  // namespace itl::density
