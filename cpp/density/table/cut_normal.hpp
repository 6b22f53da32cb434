// The standard normal distribution between two limits, on vectors.
#pragma once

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

}  // namespace itl::density
