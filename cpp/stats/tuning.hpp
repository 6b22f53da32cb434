// The constants of reading a column and of guarding its width, and what set each.
//
// "Random" is bench/accuracy/random_densities.py, "families" is bench/accuracy/bandwidth.py, and
// "columns" is bench/accuracy/real_columns.py on its tuning packages.
#pragma once

#include "infra/common.hpp"

namespace itl::stats {

// Evidence, in nats, from which a pattern is believed. Under 1% of plain samples show one.
inline constexpr double kConvincing = 9;
// Long columns are judged by this many gaps or values. Speed: that takes less than one sort.
inline constexpr Index kMostSampled = 512;
// Fewer twins per row than this move the width by under 1%, and are not looked into.
inline constexpr double kFewTwins = 0.02;
// A column with fewer values than this holds levels.
inline constexpr Index kFewValues = 8;

// Copies in lower precision. Set on float32 copies of 20 to 100,000 values, and sums of decimals.
inline constexpr Index kClusterValues = 8;       // The most variants of one value.
inline constexpr double kClusterGap = 1.0 / 32;  // Their distance, over that to other values.
inline constexpr double kFloatNoise = 2.4e-7;    // Two roundings to float32.
inline constexpr double kDoubleNoise = 1.1e-14;  // Fifty to float64.

// Rounding. Random, and steps that have passed through float32.
inline constexpr double kGapError = 2e-3;  // In steps.
inline constexpr double kFarGaps = 50;     // A gap of more small ones parts two values.
inline constexpr double kMostGaps = 0.8;   // The share of gaps that must fit a pattern.
inline constexpr double kSimilarGaps = 0.6, kEqualGaps = 0.875;  // Ratios above these.
inline constexpr double kCoarseCells =
    0.875;  // Columns: the share of rows in cells up to the step.

// Heaps. Random.
inline constexpr Index kWinsorised = 2;  // The highest counts, which may be atoms.
// The frequencies are spaced for the range between these quantiles, which puts several on each
// line. Between far clusters, they are spaced for so many of one cluster's scales.
inline constexpr double kSpanTail = 0.1, kSpanScales = 4;
inline constexpr Index kLowestFrequency = 7;  // A longer period is over half of that range.
inline constexpr Index kZoom = 8;  // Shorter periods are sought among one in so many values.
// The harmonic that is asked for, if the step can show it, and its least share of the power.
inline constexpr Index kHarmonics = 4;
inline constexpr double kFaintestHarmonic = 0.125;

// Atoms. Random.
// Deviations beyond the highest count expected by chance.
inline constexpr double kAtomMargin = 1.5;
// Among heaps, an atom is so many times the highest count within so many periods.
inline constexpr double kAboveHeaps = 1.5, kHeapsAround = 2.5;
inline constexpr double kCommonCode = 0.1;  // A far value with this share of the rows is a code.

// Copies. Families: bootstrapped and rounded. Taking copies for chance is the worse error.
inline constexpr double kCopiesBar = 1.5;  // Standard deviations.
// Beside such counts, under 1% of cells are empty by chance.
inline constexpr double kWellFilled = 5;
// Columns depend on each other, so rows tie more often than independent ones would: up to so much.
inline constexpr double kChanceAllowance = 10;
// Columns: unexplained ties per row from which a column of a table gets a floor under its width.
inline constexpr double kSharedValues = 0.3;

// Floors, in steps. A kernel of the first leaves a ripple of 0.5%. The second is for kernels that
// meet in pairs, and so act √2 wider.
inline constexpr double kLeastSteps = 0.55, kLeastPairedSteps = 0.4;

// The scale is that of the densest parts of a column, up to this share. Families, at every size.
inline constexpr double kDenseParts = 0.42;

// Tails. Families: normal samples are light 998 times in 1,000, and heavy tails score best.
inline constexpr double kFence = 5;  // Deviations beyond the quartiles.
inline constexpr double kKurtosisErrors = 3.3;
inline constexpr double kKurtosisSkew = 40;   // Divided by the rows.
inline constexpr double kOutlierRows = 1e-4;  // Per scale: moves the other rows' width by under 1%.
inline constexpr double kHighestBackground = 0.13;  // Per scale, times rows^-0.4.

// Another maximum must be this much higher. Families: under 1% of normal samples have one.
inline constexpr double kDecisiveNats = 4;

// Small samples. Families at 20 to 100 rows, and the steadiness of 20 lognormal rows.
inline constexpr double kPriorRows = 13;    // The weight of the prior on the width, at most.
inline constexpr double kEnoughRows = 200;  // From here on it has none.

}  // namespace itl::stats
