// What a filter's loop, its criterion and its update rule hand to each other.
#pragma once

#include "streams/windows.hpp"

namespace itl::streams {

// Input with less energy than this is silence.
inline constexpr double kSilence = 1e-306;

// One equation for the weights. A complex sample gives two: its real and its imaginary part.
struct Sample {
  const double* regressor;  // Not padded.
  const double* previous;   // The regressor before it, or null.
  double desired;
  bool adapt;
  bool first_part = true;
  const double* taps = regressor;  // These two are as the input gave them, with both parts.
  const double* earlier_taps = previous;

  double energy = 0;  // |regressor|²
  double output = 0;
  double error = 0;
  double size = 0;   // Of the error, with both its parts.
  double noise = 0;  // The recent errors' deviation, where the rule tunes itself.

  // Whether the taps are the earlier ones moved along by one `frame`, as in a delay line.
  bool is_shifted(Index frame, Index count) const {
    return std::equal(taps + frame, taps + count, earlier_taps);
  }
};

// A criterion's verdict: its gradient is weight × error × direction.
struct Pull {
  const double* direction;
  double error;
  double weight;
  double energy;  // Of the regressors that it is made of.
  // The sum of their weighted squared errors, over error². 0 for a single regressor.
  double misfit = 0;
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

// std::clamp without its branches, which the data would mispredict.
ITL_INLINE double limited(double value, double low, double high) {
  return simd::min(simd::max(Vec{value}, Vec{low}), Vec{high})[0];
}

ITL_INLINE void add_to(double* values, Vec change) {
  simd::store(values, simd::load(values) + change);
}

ITL_INLINE double inner(const double* a, const double* b, Index count) {
  Vec total{};
  for_each_vector(count, [&](Index, auto load) { total += load(a) * load(b); });
  return simd::sum(total);
}

}  // namespace itl::streams
