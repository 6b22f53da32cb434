// Rauch, Tung and Striebel's backward pass.
#pragma once

#include "infra/parallel.hpp"
#include "infra/vectors.hpp"
#include "streams/kalman/state_space.hpp"

namespace itl::streams::kalman {

// Turns the filtered states and covariances in `steps` into smoothed ones. `jumps` (count, n) are
// the multiples of the predicted variances that a jump added.
void smooth_backwards(const StateSpace& model, const Steps& steps, Index states,
                      const Vector& jumps, Context& context);

}  // namespace itl::streams::kalman
