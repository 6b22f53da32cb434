// The units' functions, on vectors.
#pragma once

#include "infra/simd.hpp"

namespace itl::zedm {

ITL_INLINE simd::Vec logistic(simd::Vec x) {
  return 1.0 / (1.0 + simd::exp2(simd::min(x * -kLog2E, simd::broadcast(200))));
}

ITL_INLINE simd::Vec tanh(simd::Vec x) {
  return 1.0 - 2.0 / (1.0 + simd::exp2(simd::min(x * (2 * kLog2E), simd::broadcast(200))));
}

}  // namespace itl::zedm
