// What the model of the noise takes from the targets alone, whatever was fitted to them.
#pragma once

#include "infra/vectors.hpp"

namespace itl::regression::noise {

// The model's parameters are estimated from at most this many rows.
inline constexpr Index kSampledRows = 4096;

// Keeps references to its arguments.
struct Targets {
  // The weights count observations. They may be fractions or 0, and at least one is positive.
  Targets(const Vector& values, const Vector& weights);

  const Vector &values, &weights;
  std::vector<Index> sample;  // Rows of positive weight.
  double centre, unit;        // The median, and a robust deviation or else 1.

  // In `unit`s, for each row of the sample: how far to each side its value stands for others. A
  // value that k observations share reaches as far as the (k - 1)-th other one, so a rounded column
  // gives its step, and many zeros give the size of the other values. Else ties would pass for tiny
  // noise.
  Vector cells;

  // Gross errors have the density 1 / (mass (kBackgroundReach + |y - centre| / unit)) per `unit`
  // over the targets' range: even near the data, and even in the logarithm far from them.
  static constexpr double kBackgroundReach = 10;
  double background_mass;
};

}  // namespace itl::regression::noise
