// Eigen, for the core only: its types change alignment with the instruction set.
#pragma once

// First, so that the intrinsics are read with its warning settings.
#if defined(ITLKIT_INSTRUCTION_SET)
#include "infra/simd.hpp"
#endif

#include <Eigen/Core>

static_assert(EIGEN_MAJOR_VERSION >= 5, "itlkit needs Eigen 5 or later");
