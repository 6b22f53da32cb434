// A Kalman filter's model, and the arrays of one call. All matrices here are row-major.
#pragma once

#include <functional>

#include "infra/common.hpp"

namespace itl::streams {

// An array for each step of a call. A stride of 0 repeats one, and no data means none was given.
struct ByStep {
  const double* data = nullptr;
  Index stride = 0;

  const double* operator[](Index step) const { return data + step * stride; }
};

// Sets a function's value at a state, and its Jacobian.
using Linearize =
    std::function<void(Index step, const double* state, double* value, double* jacobian)>;

// With n states and m sensors. The noises are symmetric; the sensors' is positive definite.
struct StateSpace {
  ByStep transition;         // (n, n)
  ByStep observation;        // (m, n)
  ByStep process_noise;      // (n, n)
  ByStep observation_noise;  // (m, m)
  ByStep shift;              // (n), added to the predicted state.
  Linearize move;            // In place of `transition`.
  Linearize observe;         // In place of `observation`.
  // Replaces the expected measurement by its difference from the step's own.
  std::function<void(Index step, double* expected)> residual;
};

// `count` steps. Null outputs are not written, but smoothing needs all three.
struct Steps {
  Index count = 0;
  const double* measurements = nullptr;  // (count, m); NaN is missing.
  double* state = nullptr;               // (count, n)
  double* covariance = nullptr;          // (count, n, n)
  double* weight = nullptr;              // (count, m)
};

}  // namespace itl::streams
