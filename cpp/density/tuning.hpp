// The constants of the default density estimate, and what set each.
//
// "Densities", "columns" and "tables" are the parts of bench/accuracy/density.py, without what it
// holds out. Costs are in nats. No limit on a count or on a ratio of gaps is a simple fraction, at
// which rounding errors would decide a comparison.
#pragma once

#include "infra/common.hpp"

namespace itl::density {

// Reading a column -------------------------------------------------------------------------------

// Copies from which a value is an atom: their number, their odds against the value's separate
// draws, and their share of the rows. A bootstrap has so many in 1 of 60,000 values. Columns.
inline constexpr double kAtomCopies = 6.9, kAtomOdds = 1.9, kAtomShare = 0.0099;
inline constexpr double kFaintAtomShare = 0.0049;  // Among well-filled cells. Prices of diamonds.
inline constexpr double kHandfulRows = 2.9;  // Per value, from which under eight values are levels.
inline constexpr double kLeastMass = 1e-30;  // Of a row, beside the heaviest.
inline constexpr double kModeScales =
    8;  // A spread of more of the bulk's scales is that between clusters.
// A heap is an atom from this share of the rows and this many times its neighbours' count.
inline constexpr double kToweringShare = 0.099, kTowering = 20.3;
inline constexpr double kSpacingRows = 2.9;  // Over which the spacing at an end is taken.
// The margin has one spacing for each so many times that the end is sparser than the bulk, within
// these limits. Densities with edges, and tables.
inline constexpr double kThinning = 8, kLeastMargin = 0.5, kMostMargin = 6;
// Few rows add this many spacings each, times exp(-rows / kEdgeRows). Densities at 10 to 100 rows.
inline constexpr double kEdgeDoubt = 0.8, kEdgeRows = 12;
// Whether an end value holds half a step is judged from so many values. Half a step must leave a χ²
// under the first limit, and beat a whole step's by the second. Rounded densities, beside counts.
inline constexpr Index kEndValues = 8;
inline constexpr double kEndMisfit = 20.5, kEndGain = 4;
inline constexpr double kEndWobble = 0.03;  // By which a log count may miss a line, beyond chance.

// One column -------------------------------------------------------------------------------------

// The mesh. Densities and columns: one twice as fine changes the error by under 1%.
inline constexpr double kWindowRows = 0.71;  // Times the root of the number of rows.
inline constexpr double kWindowCells = 1.31, kFewestCells = 23.7;
inline constexpr double kGrading = 0.3;  // By how much a cell may exceed its neighbour.
// So many rows are a cluster if the next gap is so many times their span: 1 in 1,000 by chance.
inline constexpr double kClusterRows = 3.9, kApart = 8.3;
inline constexpr Index kTrustCells = 12;  // On each side, over which copies are averaged.
inline constexpr Index kMostCells = 3000, kMostKernels = 160;  // Speed, on any data.

// A kernel costs kKernelCost - kSearchCost log(share), for the share of the rows that it covers, or
// kCoverage times its width over the column's if that is less. Densities and columns: with the
// second cost under 1, chance spikes appear.
inline constexpr double kKernelCost = 3.5, kSearchCost = 1.5, kCoverage = 0.5;
inline constexpr double kPoleCost = 0.5, kFarthestPole = 30.1;  // In distances to the median.
inline constexpr double kTemper = 2;  // A fit weighs exp(merit / this). Flat from 1.5 to 3.
// The search ends this far below its best, and a climb when it can gain no more than this.
inline constexpr double kPatience = 6, kSettled = 0.1;

// Inner edges. A place is tried if the density on one side, over so many of the narrowest kernels,
// is this many times the other's, which heaps alone cannot cause.
inline constexpr double kEdgeSpan = 5.9, kLeastJump = 1.47;
// The two sides must beat one flat density by the first cost, and the estimate by the second. The
// edge then costs the third. Densities: about 1% of their samples get an edge that they lack.
inline constexpr double kEdgeContrast = 7, kEdgeGain = 8, kEdgeCost = 6;
inline constexpr Index kMostPieces = 16;  // Speed.

// The correction's widths, as shares of its axis. One costs the root of the widest over it, less 1.
// Columns; without the cost, uniform samples ripple.
inline constexpr double kWidestCorrection = 0.16, kFinestCorrection = 0.007;
inline constexpr double kCorrectionRows = 3;  // The fewest within a width.
inline constexpr double kPriorRows = 4;       // Imagined ones, on which counts and estimate agree.

// The rows in each tail. With the margin, that is the one new row expected beyond the old ones.
inline constexpr double kTailRows = 0.5;
inline constexpr double kNearBound = 30.1;  // Spacings. A farther bound is not where the rows end.
// An atom is spread over its step, and over at least this share of the rest's deviation. Columns.
inline constexpr double kAtomSteps = 0.3, kAtomSpreads = 0.007;

// Tables -----------------------------------------------------------------------------------------
// Tables, and the likelihood of known densities. The rounds and the imagined rows were each tried
// at about half and double, which moved the mean area by under 0.003.

// The fences lie so many spans beyond the central rows, which are all but a share or a number of
// rows at each end, and within so many deviations.
inline constexpr double kFenceRoom = 0.5, kFencedShare = 0.0201, kFencedRows = 1.1,
                        kFarthestFence = 1e4;
inline constexpr double kTableTail = 2;  // The tails' scale, in spacings.

inline constexpr Index kRounds = 12, kWholeRounds = 2;  // Of a fit, and of those on all its rows.
inline constexpr Index kCutRounds = 2;                  // Of its last adjustment.
inline constexpr double kLeastTableSteps = 0.45;  // Such a kernel adds up to 1.04 over the steps.
inline constexpr double kSeedCode = 4;  // By which a starting kernel prefers its own row's codes.
// Imagined rows of the typical shape, one and this many per column.
inline constexpr double kShapeRows = 0.4;
// Imagined rows that resist the last adjustment, two and this many per pair of columns.
inline constexpr double kCutRows = 0.1;
inline constexpr double kCodeRows = 1.5;     // Imagined rows with a code that is seen once.
inline constexpr double kUnseenRows = 0.5;   // As if an unseen level had been seen so often.
inline constexpr double kChanceTies = 20.3;  // Ties up to so many times the even number are chance.

// The ladder ends after two rungs that gain less than this per row. A rung that adds less
// to the others is dropped, from the largest down.
inline constexpr double kRungGain = 0.003;
inline constexpr double kRowsPerKernel = 7.3, kRowsPerColumn = 0.51;  // A kernel has at least both.

// Speed and memory. Long tables have four members, and each fit sees only some of the rows.
inline constexpr Index kMembers = 8, kManyRows = 5000, kJudgedRows = 12'000;
inline constexpr Index kTrainedRows = 8000, kTrainedRowsPerKernel = 64;
inline constexpr Index kMostTableKernels = 256, kMostNumbers = 400'000;  // Of one fit.

}  // namespace itl::density
