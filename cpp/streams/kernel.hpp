// The Gaussian kernel between one sample and a window.
#pragma once

#include "streams/windows.hpp"

namespace itl::streams {

// exp(-squared / 2)
ITL_INLINE Vec gaussian(Vec squared) { return simd::exp2(squared * (-0.5 * kLog2E)); }

// The two sums of eq. 12, with z = (sample - neighbour) / width and k = exp(-z² / 2).
struct KernelSums {
  double mass;    // Σ k
  double moment;  // Σ k z²
};

// `neighbours` is a Ring or a SortedWindow whose unused slots are infinite.
template <class Window>
ITL_INLINE KernelSums kernel_sums(const Window& neighbours, double sample, double inverse_width) {
  const Vec beyond_reach = simd::broadcast(2048);  // Keeps 0 × inf out of the moment.
  Vec mass{}, moment{};
  for (Index i = 0; i < neighbours.count(); i += kLanes) {
    const Vec z = (sample - simd::load(neighbours.data() + i)) * inverse_width;
    const Vec squared = simd::min(z * z, beyond_reach);
    const Vec kernel = gaussian(squared);
    mass += kernel;
    moment += kernel * squared;
  }
  return {simd::sum(mass), simd::sum(moment)};
}

}  // namespace itl::streams
