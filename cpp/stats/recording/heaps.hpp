// Finds evenly spaced values whose counts stand out: heaps on round numbers, some rows rounded
// among others that are not, or rows rounded in another unit.
#pragma once

#include <optional>

#include "stats/recording/series.hpp"

namespace itl::stats {

struct Heaps {
  double origin, step, tolerance;  // The tolerance is in steps.

  bool holds(double value) const { return misfit(value - origin, step) <= tolerance; }
};

// `base` is the step of the lattice that the series is on, or 0.
std::optional<Heaps> find_heaps(const Series& series, double base);

}  // namespace itl::stats
