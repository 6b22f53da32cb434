// The Kalman filters' constants. The priors were set on the random tracks and the real series of
// bench/accuracy/kalman_random.py and series.py. docs/methods/kalman.md states the model.
#pragma once

#include "infra/common.hpp"

namespace itl::streams::kalman {

// The ladder of ratios between the two noises.
inline constexpr double kRungRatio = 10, kOpenRungRatio = 30;  // If it was stated; if not.
inline constexpr double kRungDecay = 0.3;  // Of the chances with each rung, at first and in a move.
inline constexpr double kStatedOdds = 4;   // A further factor on the stated rung's first chance.
inline constexpr double kSwitching = 0.003;  // The least chance of a move in a step.
inline constexpr double kRungPriorSteps = 20;

// The common scale of the noises, in degrees of freedom. Each reading adds half of one, so that a
// wrong start fades quickly.
inline constexpr double kStatedDegrees = 3, kScaleMemory = 100;
inline constexpr double kLeastScale = 1e-4;  // Over the stated one. It bounds a sensor at rest.

// The faults: prior chances, and the counts that they are worth.
inline constexpr double kJointRate = 0.02, kLoneRate = 0.002, kPriorSteps = 100;
inline constexpr double kFirstKept = 0.15, kFirstRedrawn = 0.1, kPriorFaults = 3;
inline constexpr double kStay = 0.75, kChange = 0.03, kPriorStays = 6;
// The most chance that a fault lasts another step. It is low for all sensors at once, or a steady
// offset would pass for a change of level.
inline constexpr double kMostJointStay = 0.4, kMostLoneStay = 0.87;
inline constexpr double kUsualBurst = 8;  // Readings that share an offset's error.
inline constexpr double kMemory = 500;    // Steps, for all counts.
// A fresh offset's variance, over that which one step adds to a reading: at first, and its range.
inline constexpr double kOffsetVariance = 100, kLeastOffset = 50, kWidest = 1e4;

// A jump's odds gain ½ exp(kJumpGrowth × min(age − patience, 0)) at each faulty step. The patience
// is kPatience steps more than the longest fault that has ended.
inline constexpr double kPatience = 13, kJumpGrowth = 1.5;
inline constexpr Index kShortestTrack = 5;  // Steps.

// The search, which trades accuracy for speed.
inline constexpr Index kBeam = 12;                      // Histories.
inline constexpr double kNegligible = 1e-3;             // The odds below which one is dropped,
inline constexpr double kWorthBranching = 0.02;         // or not begun under a sure prediction.
inline constexpr double kOrdinary = 6, kRuledOut = 25;  // Squared deviations.
inline constexpr double kAlike = 0.25;                  // Nats between two beliefs that merge.
inline constexpr double kReach = 5;   // Deviations; the bandwidth of the estimate's kernel.
inline constexpr Index kStrikes = 3;  // Steps on which a rival may do no better.
inline constexpr double kPoor = 1.5;  // Nats a sensor, by which it may do worse on any other.
inline constexpr double kTrailingOdds = 0.05;  // The most for a rival with no fewer faults.

// A prediction's variance over that which one step adds: too wide to tell an outlier; as if
// infinite.
inline constexpr double kVague = 100, kDiffuse = 1e6;

inline constexpr double kLargestWidening = 1e100;
inline constexpr double kRounding = 4 * std::numeric_limits<double>::epsilon();
inline constexpr double kWorstRounding = 64 * kRounding;

}  // namespace itl::streams::kalman
