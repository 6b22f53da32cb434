// The detector's constants. Halving or doubling one of those that were tried moves the mean areas
// of bench/accuracy/outliers.py by about 0.005 at most.
#pragma once

#include "infra/common.hpp"

namespace itl::outliers {

// The sample. A row is judged without itself and one copy, since duplicates are often made in
// error.
inline constexpr Index kSampleRows = 8192, kOwnCopies = 2;

// A column's scale.
inline constexpr double kTrimmedValues = 0.02;  // At each end, to find the central span.
inline constexpr double kFenceRoom = 1;         // Spans beyond it.
inline constexpr double kBlur = 0.02;           // A kernel's least variance, in squared steps.
inline constexpr double kLeastVariance = 1e-6;

// The coarse scale.
inline constexpr Index kAnchors = 512;
inline constexpr double kLeastDistance = 1e-3;  // Squared. It keeps a copy's logarithm finite.

// The fine scale: the forest,
inline constexpr Index kViews = 16, kLeastRounds = 2, kFolds = 4, kMostWidth = 16;
inline constexpr Index kTreeRows = 1024, kSplitRows = 16, kMostDepth = 16;
inline constexpr Index kRootSweeps = 6;  // Of Gibbs' sampler over the gaps, before the first split.
// a node's prior, which is a share of its parent's covariance and is worth a few rows,
inline constexpr double kNarrowing = 0.6, kPriorRows = 2, kPriorRowsPerColumn = 0.25, kRidge = 1e-3;
// and the score. The coarse scale already judges rare values, so part of their surprise is taken
// off.
inline constexpr double kFreedom = 32, kMarginalShare = 0.5;

}  // namespace itl::outliers
