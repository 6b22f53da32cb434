// How much an evaluation of the likelihood finds beyond its value.
#pragma once

namespace itl::bandwidth {

enum class Derivatives { kNone, kGradient, kHessian };

}  // namespace itl::bandwidth
