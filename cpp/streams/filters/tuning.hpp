// The constants of a filter that tunes itself, set on the jobs of bench/accuracy/filters.py.
#pragma once

#include "infra/common.hpp"

namespace itl::streams::tuning {

// The kernel's width, in deviations of the noise. It keeps 98% of squared error's efficiency.
inline constexpr double kDeviations = 3;

// The noise is read from this many errors: a median notices a burst after half as many.
inline constexpr Index kNoiseWindow = 16;
// It stays at its mean over kUsualMemory samples while the latest reading is lower by no more than
// chance, or a tonal error, explains. Otherwise an offset in the desired signal costs 10 dB.
inline constexpr double kUsualMemory = 128, kChanceDip = 1.5, kTonalDip = 8;

// The variance of the output at the start, over that of the first errors. With a diagonal
// covariance, half as much starts 4 taps 9 dB slower, and twice as much leaves 2 dB more noise from
// an unrelated input. A full one must let a trend's weights cancel each other.
inline constexpr double kPriorShare = 0.1, kFullPriorShare = 2;
// A forecaster's weights are drawn to 0 by this many samples at the peak power.
inline constexpr double kForecastPrior = 0.3;
// An input this many times larger than the prior supposed has outgrown it.
inline constexpr double kOutgrown = 3;
// Below this deviation, as a share of the error, a filter's steps are too small to follow noise.
inline constexpr double kStill = 0.2;

// The share of a sample's information that a diagonal covariance takes in, since samples of
// coloured input partly repeat each other. At 1/10, white input ends 6 dB higher; at 0.4, speech is
// learnt 3 dB slower than at 1/4.
inline constexpr double kNovelty = 1.0 / 3;

// A diagonal covariance follows the input's moments over this many samples, and reviews them after
// each period.
inline constexpr Index kMomentsMemory = 64, kMomentsPeriod = 16;
// A column is faint if another has this many times its variance, which chance seldom gives.
inline constexpr double kFaint = 10;
// An offset counts once its energy is this share of the rest, and until it is a quarter of that.
inline constexpr double kLeastOffset = 0.5;
// The variance along an offset follows the median of what would match it to the other directions,
// by this factor a sample.
inline constexpr double kOffsetPace = 1.1;

// The shadow's step is about 1 / (1 + damping). The damping goes back to its least when the error
// exceeds kRise times its recent mean, and otherwise moves by kAnnealing a filter length.
inline constexpr double kLeastDamping = 0.5, kMostDamping = 64;
inline constexpr double kRise = 1.4, kAnnealing = 0.1;
inline constexpr double kShadowClip = 2;       // Deviations of its error.
inline constexpr double kMostWhitening = 0.9;  // Gains 8 dB on speech after a change of path.
inline constexpr double kLost = 2.8;  // With this many times the filter's error, it starts afresh.

// A holdout lasts a quarter of the filter's length and two correlation times, within these limits.
inline constexpr Index kShortestHoldout = 16, kLongestHoldout = 1024;
// Evidence, in nats: the rival's optimism under a tonal error, and the most from one holdout. An
// impulse in the input would otherwise win for smaller weights as it passes through the taps.
inline constexpr double kOptimism = 0.7, kMostPerHoldout = 6;
// The surprise is the log of the factor, up to kLargestSurprise, by which the filter would have
// underrated its own error. The shadow needs kEvidence plus that, and under a predictable error the
// CUSUM's allowance is kAllowance times it: two voices can share a harmonic for a tenth of a
// second. Without that, 5 of 120 spells of double-talk passed for a change; with it, none of 400.
inline constexpr double kEvidence = 8, kLargestSurprise = 1e6, kAllowance = 0.07;
inline constexpr double kEvidenceKept = 6;  // After a win, so that a long descent is followed.

}  // namespace itl::streams::tuning
