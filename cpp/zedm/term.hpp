// One row's part in the Z-EDM loss, shared by zedm_loss and the network.
#pragma once

#include "infra/simd.hpp"

namespace itl::zedm {

struct Term {
  simd::Vec loss;    // h² (1 - exp(-|e|² / 2h²))
  simd::Vec kernel;  // exp(-|e|² / 2h²); the gradient of `loss` is kernel * e.
};

ITL_INLINE Term zedm_term(simd::Vec squared_norm, double squared_bandwidth) {
  const simd::Vec u = squared_norm * (0.5 / squared_bandwidth);
  const simd::Vec kernel = simd::exp(-u);
  // Near zero 1 - kernel cancels, so the series of (1 - exp(-u)) / 2u stands in.
  const simd::Vec series = simd::polynomial(-u, 1.0 / 2, 1.0 / 4, 1.0 / 12, 1.0 / 48, 1.0 / 240,
                                            1.0 / 1440, 1.0 / 10080, 1.0 / 80640, 1.0 / 725760);
  return {u < 0.125 ? squared_norm * series : squared_bandwidth * (1.0 - kernel), kernel};
}

}  // namespace itl::zedm
