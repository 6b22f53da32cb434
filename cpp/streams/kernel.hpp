// The Gaussian kernel between one sample and a window.
#pragma once

#include <cmath>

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
  constexpr Index kPiece = 256;
  const double scale = inverse_width * std::sqrt(0.5 * kLog2E);
  const Vec beyond_reach = simd::broadcast(-1024);  // Keeps 0 × inf out of the moment.
  Vec mass{}, moment{};
  for (Index begin = 0; begin < neighbours.count(); begin += kPiece) {
    // Two loops with short dependency chains run a quarter faster than one with a long chain.
    Vec exponents[kPiece / kLanes];
    const Index vectors = ceil_div(std::min(kPiece, neighbours.count() - begin), kLanes);
    for (Index v = 0; v < vectors; ++v) {
      const Vec scaled = (sample - simd::load(neighbours.data() + begin + v * kLanes)) * scale;
      exponents[v] = simd::max(-scaled * scaled, beyond_reach);
    }
    for (Index v = 0; v < vectors; ++v) {
      const Vec kernel = simd::exp2(exponents[v]);
      mass += kernel;
      moment += kernel * exponents[v];
    }
  }
  return {simd::sum(mass), simd::sum(moment) * (-2 * kLn2)};
}

}  // namespace itl::streams
