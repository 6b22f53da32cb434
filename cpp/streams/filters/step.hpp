// What a filter's loop, its criterion and its update rule hand to each other.
#pragma once

#include "streams/windows.hpp"

namespace itl::streams {

// Input with less energy than this is silence.
inline constexpr double kSilence = 1e-306;

struct Sample {
  const double* regressor;  // (taps), not padded.
  double energy;            // |regressor|²
  double desired;
  double output;
  double error;
  bool adapt;
};

// A criterion's verdict: its gradient is weight × error × direction.
struct Pull {
  const double* direction;
  double error;
  double weight;
  double energy;  // Of the regressors that it is made of.
};

// A rule's answer: weights += amount × direction.
struct Correction {
  const double* direction;
  double amount;
  bool overshoots;  // It leaves a larger error than it found.
};

// Calls body(i, load) for each vector of `count` values, where load(values) reads the vector at i
// and gives zeros beyond the end.
template <class Body>
ITL_INLINE void for_each_vector(Index count, Body body) {
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    body(i, [i](const double* values) { return simd::load(values + i); });
  }
  if (i < count) {
    body(i, [=](const double* values) { return simd::load_first(values + i, count - i); });
  }
}

}  // namespace itl::streams
