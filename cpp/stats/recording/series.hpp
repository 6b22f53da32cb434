// Views of a column's tally, which the searches for rounding, heaps and atoms share. All of it
// reads the same from either end, so that a column and its negative are read alike.
#pragma once

#include <cmath>
#include <vector>

#include "stats/quantile.hpp"
#include "stats/recording/evidence.hpp"
#include "stats/recording/tally.hpp"

namespace itl::stats {

// Evenly spaced values that hold a share of the observations.
struct Lattice {
  double step, share;
};

// Some of a tally's values, in order.
struct Series {
  const Tally& tally;
  double far;  // Values this far apart are not neighbours.
  std::vector<Index> positions;

  Index size() const { return length(positions); }
  double value(Index k) const { return tally.values[positions[k]]; }
  double count(Index k) const { return tally.count(positions[k]); }
  // The count `offset` places on; past an end, the one as far on the other side.
  double beside(Index k, Index offset) const {
    const Index j = 0 <= k + offset && k + offset < size() ? k + offset : k - offset;
    return 0 <= j && j < size() && std::abs(value(j) - value(k)) < far ? count(j) : 1;
  }
  double ring(Index k, Index offset) const { return (beside(k, -offset) + beside(k, offset)) / 2; }
  // The median of the four nearest counts.
  double usual(Index k) const {
    const double a = beside(k, -2), b = beside(k, -1), c = beside(k, 1), d = beside(k, 2);
    return (std::max(std::min(a, b), std::min(c, d)) + std::min(std::max(a, b), std::max(c, d))) /
           2;
  }
  // By how many standard deviations a count exceeds a level. Twice a Poisson count's root has 1.
  double height(Index k, double level) const {
    return 2 * (std::sqrt(count(k)) - std::sqrt(level));
  }
  // Its height over what a true mode could reach, which lifts the counts beside it as well.
  double sharpness(Index k) const {
    const double near = ring(k, 1);
    return height(k, std::min(near * std::max(near / ring(k, 2), 1.0), kSteepestMode * usual(k)));
  }
  // The standard deviation of the heights, which copies and irregular heaps raise above 1.
  double noise() const {
    Vector heights;
    for (const Index k : mirrored_sample(size())) heights.push_back(std::abs(height(k, usual(k))));
    return std::max(quantile(heights, 0.8) / 1.28, 1.0);  // 80% of normal values are within 1.28.
  }
};

// How far a distance is from a whole number of steps, in steps.
inline double misfit(double distance, double step) {
  return std::abs(distance / step - std::rint(distance / step));
}

}  // namespace itl::stats
