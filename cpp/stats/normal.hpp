// The standard normal distribution.
#pragma once

#include <algorithm>
#include <cmath>

#include "infra/common.hpp"

namespace itl::stats {

inline double normal_cdf(double z) { return std::erfc(-z * std::sqrt(0.5)) / 2; }
inline double normal_density(double z) { return std::exp(-z * z / 2 - kLogSqrt2Pi); }

// The value with these masses below and above it, within 1e-8: Hastings' approximation for the
// smaller tail, then a step of Halley's method.
inline double normal_quantile(double below, double above) {
  const double share = std::max(std::min(below, above), 1e-300);
  const double t = std::sqrt(-2 * std::log(share));
  const double z = (2.515517 + t * (0.802853 + t * 0.010328)) /
                       (1 + t * (1.432788 + t * (0.189269 + t * 0.001308))) -
                   t;
  const double step = (normal_cdf(z) - share) / normal_density(z);
  return (below < above ? 1 : -1) * (z - step / (1 + z * step / 2));
}

}  // namespace itl::stats
