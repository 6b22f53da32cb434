// Rauch, Tung and Striebel's backward pass.
#pragma once

#include <vector>

#include "infra/parallel.hpp"
#include "streams/kalman/state_space.hpp"

namespace itl::streams {

// Turns the filtered states and covariances in `steps` into smoothed ones. Nothing is carried back
// from a step at which the state `jumped`.
void smooth_backwards(const StateSpace& model, const Steps& steps, Index states,
                      const std::vector<bool>& jumped, Context& context);

}  // namespace itl::streams
