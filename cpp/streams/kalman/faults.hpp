// How sensors fail: a Markov chain of events, whose chances are learnt by counting.
#pragma once

#include <algorithm>
#include <cmath>

#include "streams/archive.hpp"
#include "streams/kalman/tuning.hpp"

namespace itl::streams::kalman {

// A reading is H x + offset + noise. The offset is zero, or the last one, or drawn afresh.
enum Event { kSound, kKept, kFresh, kEvents };

// The chain's state.
using Phase = Index;
inline constexpr Phase kClear = 0, kBegun = 1, kSteady = 2, kErratic = 3, kPhases = 4;

class FaultRates {
 public:
  FaultRates(double rate, double most_stay) : least_end_odds_(1 / most_stay - 1) {
    set(kClear, kPriorSteps, 0, rate);
    set(kBegun, kPriorFaults, kFirstKept, kFirstRedrawn);
    set(kSteady, kPriorStays, kStay, kChange);
    set(kErratic, kPriorStays, kChange, kStay);
  }

  // Of a fresh offset, over the variance that one step adds to a reading.
  double offset_variance() const { return offset_variance_; }

  double chance(Phase phase, Event event) const {
    const double* counts = counts_[phase];
    const double faulty = counts[kKept] + counts[kFresh];
    const double sound = std::max(counts[kSound], faulty * least_end_odds_);
    return (event == kSound ? sound : counts[event]) / (sound + faulty);
  }

  // Counts an event and moves the phase. Returns the chance that the event had.
  double take(Phase& phase, Event event) {
    const double before = chance(phase, event);
    double* counts = counts_[phase];
    if (counts[kSound] + counts[kKept] + counts[kFresh] > kMemory) {
      for (Index k = 0; k < kEvents; ++k)
        counts[k] = std::max(counts[k] * (1 - 1 / kMemory), std::min(counts[k], kLeastCount));
    }
    counts[event] += 1;
    const Phase lasting = event == kKept ? kSteady : kErratic;
    phase = event == kSound ? kClear : phase == kClear ? kBegun : lasting;
    return before;
  }

  // `squared` is a fresh offset's mean square, over the variance that was expected of it. The
  // variance follows the geometric mean, which for normal offsets is about two thirds of it.
  void note_size(double squared) {
    offsets_ = std::min(offsets_ + 1, kScaleMemory);
    offset_variance_ *= std::pow(std::clamp(1.5 * squared, 0.1, 10.0), 1 / offsets_);
    offset_variance_ = std::clamp(offset_variance_, kLeastOffset, kWidest);
  }

  void exchange(Archive& archive) {
    archive.field("counts", counts_[0], kPhases * Index{kEvents});
    archive.field("offsets", offsets_);
    archive.field("offset_variance", offset_variance_);
  }

 private:
  static constexpr double kLeastCount = 0.05;  // So that no event fades to impossible.

  void set(Phase phase, double count, double kept, double fresh) {
    counts_[phase][kSound] = count * (1 - kept - fresh);
    counts_[phase][kKept] = count * kept;
    counts_[phase][kFresh] = count * fresh;
  }

  double least_end_odds_, counts_[kPhases][kEvents];
  double offsets_ = kPriorFaults, offset_variance_ = kOffsetVariance;
};

}  // namespace itl::streams::kalman
