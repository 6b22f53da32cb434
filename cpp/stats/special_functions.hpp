// Special functions, and the distributions that they give. Eigen's are in its `unsupported` folder,
// which the package that supplies its headers leaves out.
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

// log Γ(a), for a > 0. std::lgamma writes a global, and so does not suit threads.
double log_gamma(double a);

// Q(a, x) = Γ(a, x) / Γ(a): the chance that a gamma variable of shape a > 0 exceeds x.
double gamma_tail(double a, double x);

// The value with this share, strictly between 0 and 1, below it. It takes some microseconds.
double chi_square_quantile(double share, double freedom);

}  // namespace itl::stats
