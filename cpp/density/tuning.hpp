// The constants of the default density estimate, and what set each.
//
// "Densities", "columns" and "tables" are the parts of bench/accuracy/density.py, without what it
// holds out, and "random" is bench/accuracy/random_densities.py. Costs are in nats.
#pragma once

#include "infra/common.hpp"

namespace itl::density {

// A column's atoms and ends ----------------------------------------------------------------------

// Copies from which a value is an atom: their number, their odds against the value's separate
// draws, and their share of the rows. A bootstrap has so many in 1 of 60,000 values. Columns.
inline constexpr double kAtomCopies = 7, kAtomOdds = 2, kAtomShare = 0.01;
// The most copies among so many values in a chain are about their mean times the log of that
// number, and under so many times that. Fewer values are likelier to be levels. Columns, and
// Metropolis chains.
inline constexpr double kChainTail = 2, kChainValues = 80;
inline constexpr double kLevelRows = 3;      // Per value, from which a few values are levels.
inline constexpr double kLeastMass = 1e-30;  // Of a row, beside the heaviest.
inline constexpr double kSpacingRows = 3;    // Over which the spacing at an end is taken.
// The margin has one spacing for each so many times that the end is sparser than the bulk, within
// these limits. Densities with edges, and tables.
inline constexpr double kThinning = 8, kLeastMargin = 0.5, kMostMargin = 6;

// One column -------------------------------------------------------------------------------------

// The mesh. Densities and columns: one twice as fine changes the error by under 1%.
inline constexpr double kWindowRows = 0.7;  // Times the root of the number of rows.
inline constexpr double kWindowCells = 1.3, kFewestCells = 24;
inline constexpr double kGrading = 0.3;  // By how much a cell may exceed its neighbour.
// So many rows are a cluster if the next gap is so many times their span: 1 in 1,000 by chance.
inline constexpr double kClusterRows = 6, kApart = 8;
inline constexpr Index kMostCells = 3000, kMostKernels = 160;  // Speed, on any data.

// A kernel costs kKernelCost - kSearchCost log(its width over the column's). Densities and columns:
// with the second cost under 1, chance spikes appear.
inline constexpr double kKernelCost = 4.5, kSearchCost = 1.5;
inline constexpr double kFarthestPole = 30;  // In distances to the median.
// A fit weighs exp(penalised log likelihood / this). Flat from 1.5 to 3.
inline constexpr double kTemper = 2;
// The search ends this far below its best, and a fit when a step can gain no more than this.
inline constexpr double kPatience = 6, kSettled = 0.1;

// Inner edges. A place is tried if the density on one side, over so many of the narrowest kernels,
// is this many times the other's, which heaps alone cannot cause.
inline constexpr double kEdgeSpan = 6, kLeastJump = 1.5;
// Two flat sides must beat the estimate by the first cost, and the edge then costs the second.
// Densities: about 1% of their samples get an edge that they lack.
inline constexpr double kEdgeGain = 8, kEdgeCost = 6;
inline constexpr Index kMostPieces = 16;  // Speed.

// The rows in each tail. With the margin, that is the one new row expected beyond the old ones.
inline constexpr double kTailRows = 0.5;
inline constexpr double kNearBound = 30;  // Spacings. A farther bound is not where the rows end.
// An atom is spread over its step, and over at least this share of the rest's deviation. Columns.
inline constexpr double kAtomSteps = 0.3, kAtomSpreads = 0.007;

// Tables -----------------------------------------------------------------------------------------
// Tables, and the likelihood of known densities. The rounds and the prior counts were each tried
// at about half and double, which moved the mean area by under 0.003.

// The fences lie so many spans beyond the central rows, which are all but a share or a number of
// rows at each end, and within so many deviations.
inline constexpr double kFenceRoom = 0.5, kFencedShare = 0.02, kFencedRows = 1,
                        kFarthestFence = 1e4;
inline constexpr double kTableTail = 2;  // The tails' scale, in spacings.

inline constexpr Index kRounds = 12, kWholeRounds = 2;  // Of a fit, and of those on all its rows.
inline constexpr Index kCutRounds = 2;                  // Of its last adjustment.
inline constexpr double kLeastPresent = 0.25;  // Speed: gaps lengthen a fit by at most its inverse.
inline constexpr double kLeastTableSteps = 0.45;  // Such a kernel adds up to 1.04 over the steps.
inline constexpr double kSeedCode = 4;  // By which a starting kernel prefers its own row's codes.
// Prior counts of the typical covariance, one and this many per column.
inline constexpr double kShapeRows = 0.4;
// Prior counts that resist the last adjustment, two and this many per pair of columns.
inline constexpr double kCutRows = 0.1;
inline constexpr double kCodeRows = 1.5;    // Prior counts of a code that is seen once.
inline constexpr double kUnseenRows = 0.5;  // As if an unseen level had been seen so often.

// The doubling ends after two sizes that gain less than this per row. A size that adds less to the
// others is dropped, from the largest down.
inline constexpr double kSizeGain = 0.003;
inline constexpr double kRowsPerKernel = 7, kRowsPerColumn = 0.5;  // A kernel has at least both.

// Speed and memory. Long tables have four members, and each fit sees only some of the rows.
inline constexpr Index kMembers = 8, kManyRows = 5000, kJudgedRows = 12'000;
inline constexpr Index kTrainedRows = 8000, kTrainedRowsPerKernel = 64;
inline constexpr Index kMostTableKernels = 256, kMostNumbers = 400'000;  // Of one fit.

}  // namespace itl::density
