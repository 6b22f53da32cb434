// The standard normal distribution between two limits, on vectors.
#pragma once

#include <cmath>

#include "density/table/kernel.hpp"
#include "infra/simd.hpp"

namespace itl::density {

inline constexpr double kNoCut = 5;  // A limit this many deviations away takes nothing off.

// The mass above z, within 3e-7: formula 26.2.19 of Abramowitz and Stegun.
ITL_INLINE simd::Vec normal_above(simd::Vec z) {
  simd::Vec power =
      simd::polynomial(simd::min(simd::abs(z), simd::broadcast(kNoCut)), 1.0, 0.0498673470,
                       0.0211410061, 0.0032776263, 0.0000380036, 0.0000488906, 0.0000053830);
  for (int squarings = 0; squarings < 4; ++squarings) power *= power;
  const simd::Vec tail = 0.5 / power;
  return z >= kNoCut ? simd::Vec{} : z > 0 ? tail : 1.0 - tail;
}

ITL_INLINE simd::Vec clamped(simd::Vec x, simd::Vec low, simd::Vec high) {
  return simd::min(simd::max(x, low), high);
}
ITL_INLINE simd::Vec clamped(simd::Vec x, double low, double high) {
  return clamped(x, simd::broadcast(low), simd::broadcast(high));
}

ITL_INLINE simd::Vec square_root(simd::Vec x) {
  for (int lane = 0; lane < simd::kLanes; ++lane) x[lane] = std::sqrt(x[lane]);
  return x;
}

// A normal distribution that is cut off at two limits.
struct CutNormal {
  simd::Vec centre, deviation, inverse;   // Before the cut. The last is 1 / deviation.
  simd::Vec below, above;                 // The distances to the limits, in deviations.
  simd::Vec inside = simd::broadcast(1);  // The mass between them.
  bool is_cut;

  CutNormal() = default;
  ITL_INLINE CutNormal(simd::Vec mean, simd::Vec spread, double low, double high)
      : deviation(simd::min(spread, simd::broadcast(high - low))), inverse(1.0 / deviation) {
    centre = clamped(mean, low - kFarthestMean * deviation, high + kFarthestMean * deviation);
    below = (centre - low) * inverse, above = (high - centre) * inverse;
    is_cut = simd::lanes_set(simd::min(below, above) < kNoCut);
    if (is_cut) inside -= normal_above(below) + normal_above(above);
  }

  // Of z = (x - centre) / deviation.
  struct Moments {
    simd::Vec mean{}, variance = simd::broadcast(1);
  };
  ITL_INLINE Moments moments() const {
    if (!is_cut) return {};
    const auto height = [&](simd::Vec z) {
      return z < kNoCut ? simd::exp(-0.5 * z * z - kLogSqrt2Pi) / inside : simd::Vec{};
    };
    const simd::Vec at_low = height(below), at_high = height(above), mean = at_low - at_high;
    return {mean, 1.0 - below * at_low - above * at_high - mean * mean};
  }
};

}  // namespace itl::density
