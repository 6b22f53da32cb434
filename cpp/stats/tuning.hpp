// The constants of reading a column and of guarding its width, and what set each.
//
// "Families" is bench/accuracy/bandwidth.py, "columns" is bench/accuracy/real_columns.py on its
// tuning packages, and "cases" is tests/bandwidth. No limit on a ratio of gaps is a ratio of small
// whole numbers, where the units would decide a comparison.
#pragma once

#include "infra/common.hpp"

namespace itl::stats {

// Evidence, in nats, from which a pattern is believed. Cases: under 1% of plain samples show one.
inline constexpr double kConvincing = 9;
// Long columns are judged by this many gaps or spikes. Speed: the reading stays under one sort.
inline constexpr Index kMostSampled = 512;
// Fewer twins per row than this move the width by under 1%, and are not looked into.
inline constexpr double kFewTwins = 0.02;

// A column with fewer values than this holds levels.
inline constexpr Index kFewValues = 8;
// Columns depend on each other, so rows tie more often than independent ones would: up to so much.
inline constexpr double kChanceAllowance = 10;

// Copies in lower precision. Cases: float32 copies of 20 to 100,000 values, and sums of decimals.
inline constexpr Index kClusterValues = 8;       // The most variants of one value.
inline constexpr double kClusterGap = 0.031;     // Their distance, over that to other values.
inline constexpr double kFloatNoise = 2.4e-7;    // Two roundings to float32.
inline constexpr double kDoubleNoise = 1.1e-14;  // Fifty to float64.
// Copies in float16 or to a few decimals. Cases: 100 to 100,000 rows, beside separate rounded rows.
inline constexpr Index kPrecisionProbes =
    32;  // Speed: two must have a precision for it to be tried.
// The most copies that lack an original, over those that would by chance.
inline constexpr double kUnmatchedCopies = 0.103;

// Rounding. Cases: steps through float32, sixtieths printed as decimals, and converted units.
inline constexpr double kExactFit = 2e-3, kLooseFit = 0.11;  // In steps.
inline constexpr double kFarGaps = 49.7;   // A gap of this many small ones parts two values.
inline constexpr double kMostGaps = 0.79;  // The share of gaps that must fit a pattern.
inline constexpr double kSimilarGaps = 0.617, kEqualGaps = 0.883;  // As 2 : 3 is, and as 8 : 9 is.
inline constexpr double kUnevenGaps = 0.147;  // From this share, unequal gaps are a pattern.
// Beside such counts, under 1% of cells are empty by chance.
inline constexpr double kWellFilled = 5;
inline constexpr double kCoarseCells = 0.87;  // Columns: the share of rows in cells up to the step.

// Heaps. Cases: 5% to 90% of the rows on round numbers, beside true modes.
// The sharpest spikes, whose distances are tried as periods.
inline constexpr Index kHeapSeeds = 16;
// The chance that a heap is the sharpest in its period.
inline constexpr double kSharpestHeap = 0.75;
inline constexpr double kMissingHeap = 0.1;  // The chance that it is no spike at all.
inline constexpr double kPlainHeap = 2.5;    // In deviations, and the nats that such a heap adds.

// Heaps in the spectrum. Cases: hours and half hours, and inches among centimetres.
// Each step between these quantiles gets so many frequencies, which puts several on each line.
inline constexpr double kSpanTail = 0.1003, kSpanFrequencies = 2.03;
inline constexpr Index kLowestFrequency = 7;  // A longer period is over half of that span.
// The harmonic that is asked for, if the step can show it, and its least share of the power.
inline constexpr Index kHarmonics = 4;
inline constexpr double kFaintestHarmonic = 0.123;

// Atoms. Cases: zeros and codes among continuous, rounded and few values, beside Poisson counts.
// The most that a true mode rises over the cells beside it.
inline constexpr double kSteepestMode = 8;
// Deviations beyond the highest count expected by chance.
inline constexpr double kAtomMargin = 1.5;
inline constexpr double kCommonCode = 0.1;  // A far value with this share of the rows is a code.

// Copies. Families: bootstrapped and rounded. Taking copies for chance is the worse error.
inline constexpr double kCopiesBar = 1.5;  // Standard deviations.
// Columns: mates per row from which a column is layered.
inline constexpr double kLayerMates = 0.3;

// Floors, in steps. A kernel of the first leaves a ripple of 0.5%. The second is for kernels that
// meet in pairs, and so act √2 wider.
inline constexpr double kLeastSteps = 0.55, kLeastPairedSteps = 0.4;

// The scale is that of the densest parts of a column, up to this share. Families, at every size.
inline constexpr double kDenseParts = 0.42;
// On 3 to 50 normal rows it falls short by about this over their number.
inline constexpr double kShortfallRows = 2;

// Tails. Families: normal samples are light 998 times in 1,000, and heavy tails score best.
inline constexpr double kFence = 5;  // Deviations beyond the quartiles.
inline constexpr double kKurtosisErrors = 3.3;
inline constexpr double kKurtosisSkew = 40;  // Divided by the rows.
inline constexpr double kStrayRows = 1e-4;   // Per scale: moves the other rows' width by under 1%.
inline constexpr double kHighestBackground = 0.13;  // Per scale, times rows^-0.4.

// Other maxima. Families: found for the claw from 400 rows, and for under 1% of normal samples.
inline constexpr double kRoughErrors = 2.5, kRoughExcess = 0.3;
inline constexpr double kDecisiveNats = 4;

// Small samples. Families at 20 to 100 rows, and the steadiness of 20 lognormal rows.
inline constexpr double kPullRows = 13;  // Imagined rows that ask for the rule of thumb, at most.
inline constexpr double kEnoughRows = 200;  // From here on there are none.

}  // namespace itl::stats
