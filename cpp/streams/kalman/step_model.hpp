// One step's matrices in the form that a bank of filters reads: sparse, and with the sensors'
// correlations taken out.
#pragma once

#include "infra/vectors.hpp"
#include "streams/kalman/state_space.hpp"

namespace itl::streams::kalman {

struct Entry {
  Index at;
  double value;
};
using Row = std::vector<Entry>;  // The entries that are not zero.

void add_to(Row& row, Entry entry);

// The place of (row, column) among the rows of a lower triangle.
constexpr Index packed(Index row, Index column) {
  return row >= column ? row * (row + 1) / 2 + column : column * (column + 1) / 2 + row;
}

class StepModel {
 public:
  struct Sensor {
    Row row;
    double noise = 1;  // R_ii
    double drive = 0;  // (H Q Hᵀ)_ii
    // The sensor's noise less the part that those before it explain has the variance `own_noise`.
    // It is the sum of its own noise and these multiples of theirs.
    Row earlier;
    double own_noise = 1;
  };

  StepModel(Index states, Index sensors);

  void load(const StateSpace& model, Index step);
  // Moves a state one step on, and leaves the Jacobian there in `transition`.
  void move(const StateSpace& model, Index step, double* state);
  // Sets the readings less their values at a state, and leaves the Jacobian there in `sensors`.
  void compare(const StateSpace& model, Index step, const double* readings, const double* state,
               double* innovations);

  // Sets `value` for the states that a sensor reads, and for all that the transition ties to them.
  void mark_linked(Index sensor, double value, Vector& marks) const;
  bool is_correlated() const { return correlated_; }

  std::vector<Row> transition;
  Vector process_noise;  // Packed.
  std::vector<Sensor> sensors;

 private:
  void load_transition(const double* matrix);
  void load_observation(const double* matrix);
  void decorrelate(const double* readings);

  Vector noise_, scratch_, jacobian_;
  std::vector<bool> present_;  // The sensors that `decorrelate` last saw; empty if it is due.
  bool correlated_ = false, stale_ = true;
};

}  // namespace itl::streams::kalman
