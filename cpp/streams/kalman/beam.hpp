// The likeliest histories of faults. At each step they branch; alike ones merge, and unlikely ones
// go.
#pragma once

#include "streams/kalman/branching.hpp"

namespace itl::streams::kalman {

class Beam {
 public:
  Beam(Index states, Index sensors)
      : states_(states), sensors_(sensors), branching_(states, sensors) {}
  Beam(const Beam& other) : Beam(other.states_, other.sensors_) { *this = other; }
  Beam(Beam&&) = default;
  Beam& operator=(const Beam& other);
  Beam& operator=(Beam&&) = default;

  bool empty() const { return members_.empty(); }
  const Hypotheses& members() const { return members_; }  // The likeliest first.
  Hypothesis& leader() const { return *members_.front(); }

  void clear();
  Hypothesis& add(const Hypothesis& hypothesis) {
    return branching_.pool.copy(hypothesis, members_);
  }

  double advance(const Moment& now);  // Returns the log density of the readings.
  // Becomes a history that has just taken these readings, but with a jump of the state before them.
  void restart_from(const Hypothesis& hypothesis, const Moment& now);

  // The members' mean under a Gaussian kernel about the likeliest, so that a far and unlikely one
  // moves nothing. That is a fixed-point step towards the estimate of maximum correntropy.
  void estimate(double* state, double* covariance, double* weights) const;

 private:
  double settle();

  Index states_, sensors_;
  Hypotheses members_, children_;
  Branching branching_;
};

}  // namespace itl::streams::kalman
