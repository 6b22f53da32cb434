// Eigen, for the core only: its types change alignment with the instruction set.
#pragma once

// First, so that the intrinsics are read with its warning settings.
#if defined(ITLKIT_INSTRUCTION_SET)
#include "infra/simd.hpp"
#endif

// GCC 12 takes the unused registers of Eigen's AVX-512 triangular solver for uninitialised values.
#pragma GCC diagnostic push
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <Eigen/Core>
#pragma GCC diagnostic pop

static_assert(EIGEN_MAJOR_VERSION >= 5, "itlkit needs Eigen 5 or later");
