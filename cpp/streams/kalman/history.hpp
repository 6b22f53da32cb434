// The hypotheses of every step, from which a smoother reads the likeliest history.
#pragma once

#include "streams/kalman/hypothesis.hpp"

namespace itl::streams::kalman {

// A history as the settings of a plain filter, whose covariances are in units of `scale`.
struct Schedule {
  Vector process_factor, scale;      // (count)
  Vector widening, jumps;            // (count, n); the second has only that of jumps.
  Vector inflation, weight, offset;  // (count, m); the last is to be taken off the readings.
};

class History {
 public:
  History(Index states, Index sensors, Index count);

  // Records a hypothesis after its step. One that has jumped replaces the step of its record.
  void record(Hypothesis& hypothesis);
  Schedule trace(const Hypothesis& last, const Ladder& ladder) const;

 private:
  struct Record {
    Rungs chances, stayed, scales;
    Vector widening;
    Index parent;
    bool jumped, vague, sound;
  };
  struct Use {
    double inflation, weight, offset;  // The last is 0 unless the offset was kept.
  };

  void settle_jump(const std::vector<const Record*>& path, Index step, Schedule& found) const;

  Index states_, sensors_, count_;
  std::vector<Record> records_;
  std::vector<Use> uses_;  // (records, m)
};

}  // namespace itl::streams::kalman
