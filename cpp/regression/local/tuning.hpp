// The smoother's constants. Those that shape its results were set on other seeds of the curves in
// bench/accuracy/curves.py, and on the real pairs of its tuning packages.
#pragma once

#include "infra/common.hpp"

namespace itl::regression::local {

// The sums' accuracy, and the share of a sum below which what is left of it is taken for error.
// Single precision would save a fifth of the time, and lose the slopes of nearly collinear columns.
inline constexpr double kRtol = 1e-10, kRidge = 1e-9;

// The limits of a chosen width: in a column's ranges, and in the gaps between its values. At these
// the kernel varies by 1 in 2,000 across the data, or gives the next value a weight of 2e-10.
inline constexpr double kWidest = 30, kNarrowest = 0.15;

// Medians, and the typical bias, come from this many rows.
inline constexpr Index kSampledRows = 2048;

// The rows' shares have settled once their mean squared change is below this.
inline constexpr double kSettled = 0.02;
inline constexpr Index kMostRounds = 6;

// A local variance rests on at least this many rows.
inline constexpr double kNoiseRows = 15;

}  // namespace itl::regression::local
