// One history of faults, with the belief about the state that it implies and the rates it has
// learnt.
#pragma once

#include <memory>

#include "streams/kalman/bank.hpp"
#include "streams/kalman/faults.hpp"

namespace itl::streams::kalman {

// The rungs' factors on the process noise, and their chances before any reading.
struct Ladder {
  Ladder(bool known_scale, bool known_ratio);

  // The chances of a fresh draw of the rung, which favours those near the ones that were visited.
  Rungs near(const Rungs& visits) const;

  Rungs ratios, prior, neighbours[kRungs];
  bool known_scale;
};

struct Hypothesis {
  struct Sensor {
    Phase phase = kClear;
    Index place = 0;  // Of its offset among the bank's states; 0 if it has none.
    // Of its last reading.
    double weight = 0;  // Near 0 for a fresh offset, 0 for a kept one, and NaN if it was missing.
    double noise = 1, offset_variance = 0;
    bool kept = false;
  };

  Hypothesis(Index states, Index sensors, const double* state, const double* covariance,
             const Ladder& ladder);

  void drop_offset(Index sensor);
  void end_faults();
  void restart();  // After a jump. If all sensors were faulty, the scale may have changed too.
  void adopt_noise(const Hypothesis& other);  // Takes the scale and the rates that it has learnt.
  void weigh() { log_weight += bank.weigh(); }
  void exchange(Archive& archive);

  bool is_sound() const { return measured && faults == 0; }
  bool has_lasting_fault() const;  // Of two readings or more.
  // Whether the two suppose the same faults now, and much the same state.
  bool is_like(const Hypothesis& other) const;

  Bank bank;
  Rungs visits;  // The time spent on each rung.
  // Of all sensors at once, and of each alone.
  FaultRates joint{kJointRate, kMostJointStay}, lone{kLoneRate, kMostLoneStay};
  Phase joint_phase = kClear;
  std::vector<Sensor> sensors;
  Index states;
  double log_weight = 0;
  double chance = 1;           // A factor on the weight, which the next reading takes in.
  double support = kInfinity;  // Steps with only sound readings since a prediction was last vague.

  // Of the last step.
  Index faults = 0;  // Readings with an offset.
  bool measured = false;
  bool vague = false;  // A prediction was too wide to tell an outlier.
  Vector widening;     // As in StateSpace; empty for none.
  bool jumped = false;
  Index record = -1;  // Its place in a smoother's history.
};

using Owned = std::unique_ptr<Hypothesis>;
using Hypotheses = std::vector<Owned>;

// Keeps the storage of discarded hypotheses, so that a settled filter allocates nothing.
class Pool {
 public:
  Hypothesis& copy(const Hypothesis& hypothesis, Hypotheses& list);  // Appends it.
  void release(Hypotheses& list, Index kept);
  void prune(Hypotheses& list);  // Weighs them, puts the likeliest first, and drops the unlikely.

 private:
  Hypotheses spare_;
};

}  // namespace itl::streams::kalman
