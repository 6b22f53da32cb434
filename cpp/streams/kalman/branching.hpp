// Takes one step's readings in each way that they may have arisen: all sound, with an offset on
// some sensors alone, or with one on all. Branches that are far less likely than another are not
// made.
#pragma once

#include "streams/kalman/hypothesis.hpp"

namespace itl::streams::kalman {

// What one step needs.
struct Moment {
  const StateSpace& model;
  StepModel& matrices;
  const Ladder& ladder;
  Index step;
  const double* readings;

  bool has(Index sensor) const { return !std::isnan(readings[sensor]); }
};

class Branching {
 public:
  Branching(Index states, Index sensors);

  // Both add the parent's branches to `children`. `behind` is the log odds of the likeliest parent
  // over this one. The second is for a parent that has taken these readings as faulty, and takes
  // them again after a jump of the state.
  void advance(Owned parent, double behind, const Moment& now, Hypotheses& children);
  void restart(Owned parent, const Moment& now, Hypotheses& children);

  Pool pool;

 private:
  // The variances of a sensor's innovation, on the parent's likeliest rung.
  struct Gauge {
    double spread;  // Of the prediction.
    double total;   // With the sensor's noise.
    double usual;   // The same if the last state were known.
    double offset;  // The square of the last one.
  };

  void compare(Hypothesis& parent, const Moment& now);
  template <class Factor>
  void widen_to_cover(Hypothesis& parent, const Moment& now, Factor factor) const;
  void branch(Owned parent, const Moment& now, Hypotheses& children);
  double joint_odds(const Hypothesis& parent, const Moment& now) const;
  bool is_ordinary(Index sensor, double error, double variance) const;
  double excess_if_kept(Index sensor, const Hypothesis& parent, const Moment& now);
  void fail_together(Hypothesis& child, Event event, const Moment& now);
  void take_each(Index first, Index direction, const Moment& now, Hypotheses& children);
  void branch_at(Index sensor, Hypothesis& child, const Moment& now);
  double widened(Index sensor, double variance, const FaultRates& rates) const;
  double variance_of(const Forecast& forecast, const Hypothesis& child) const;
  Forecast forecast(const Hypothesis& child, Index sensor, bool keeps, const Moment& now);
  void take(Hypothesis& child, Index sensor, Forecast forecast, double offset_variance,
            double chance, const Moment& now);

  Index states_;
  Hypotheses family_;
  Vector innovations_;
  std::vector<Gauge> gauges_;
  Row mixed_row_;
  const Row* row_ = nullptr;  // That of the last forecast.
  Index rung_ = 0;            // The parent's likeliest.
  bool ordinary_ = true;      // Whether all its readings are.
  double least_ = 0;          // The odds among its branches below which one is not made.
};

}  // namespace itl::streams::kalman
