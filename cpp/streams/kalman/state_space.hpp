// A Kalman filter's model, and the arrays of one call. All matrices here are row-major.
#pragma once

#include <functional>

#include "infra/common.hpp"

namespace itl::streams::kalman {

// An array for each step of a call. A stride of 0 repeats one, and no data means none was given.
struct ByStep {
  const double* data = nullptr;
  Index stride = 0;
  Index track_stride = 0;  // In a call for many tracks.

  const double* operator[](Index step) const { return data + step * stride; }
  bool changes_at(Index step) const { return data && (step == 0 || stride != 0); }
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
  // Replaces the expected readings by their difference from the true ones.
  std::function<void(Index step, const double* readings, double* expected)> residual;

  // What a robust pass found, for a plain one to follow.
  ByStep process_factor{};  // (1), on the process noise.
  ByStep widening{};        // (n): these multiples of the predicted variances are added to them.
  ByStep inflation{};       // (m), on each sensor's variance; infinite to leave it out.

  StateSpace of_track(Index track) const {
    StateSpace own = *this;
    for (ByStep* by : {&own.transition, &own.process_noise, &own.shift, &own.widening})
      by->data += track * by->track_stride;
    return own;
  }
};

// `count` steps. Null outputs are not written, but smoothing needs all three.
struct Steps {
  Index count = 0;
  const double* readings = nullptr;  // (count, m); NaN is missing.
  double* state = nullptr;           // (count, n)
  double* covariance = nullptr;      // (count, n, n)
  double* weight = nullptr;          // (count, m)
  double* widening = nullptr;        // (count, n), as smoothing found it.
  double* factors = nullptr;  // (count, 2), on the two noises, as the Gaussian sum's smoothing did.

  // As many steps again from a later one, such as the first of the next track.
  Steps from(Index step, Index n, Index m) const {
    const auto at = [=](auto* values, Index size) {
      return values ? values + step * size : values;
    };
    return {count,         at(readings, m), at(state, n),  at(covariance, n * n),
            at(weight, m), at(widening, n), at(factors, 2)};
  }
};

}  // namespace itl::streams::kalman
