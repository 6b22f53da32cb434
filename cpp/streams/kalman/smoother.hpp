// Rauch, Tung and Striebel's backward pass.
#pragma once

#include <optional>

#include <vector>

#include "infra/parallel.hpp"
#include "infra/vectors.hpp"
#include "streams/kalman/innovation.hpp"
#include "streams/kalman/state_space.hpp"

namespace itl::streams {

// What a forward pass saw.
struct History {
  std::vector<bool> jumped;             // (count)
  std::vector<Innovation> innovations;  // (count, m)
};

// The measurements with NaN for those that were taken on trust, and that nothing confirmed before
// the next jump. None if there are no such.
std::optional<Vector> without_abandoned(const Steps& steps, const History& history);

// Turns the filtered states and covariances in `steps` into smoothed ones. Nothing is carried back
// from a step at which the state `jumped`.
void smooth_backwards(const StateSpace& model, const Steps& steps, Index states,
                      const std::vector<bool>& jumped, Context& context);

}  // namespace itl::streams
