// Vectors of float32, for sums whose tolerance allows them.
#pragma once

#include "infra/simd.hpp"

namespace itl::simd {

using Singles = float __attribute__((vector_size(sizeof(Vec))));
typedef float UnalignedSingles __attribute__((vector_size(sizeof(Vec)), aligned(sizeof(float))));

ITL_INLINE Singles load(const float* from) {
  return *reinterpret_cast<const UnalignedSingles*>(from);
}

// The exponents that `store_exp2` takes in single precision, and its relative error there.
inline constexpr double kLowestSingleExponent = -250, kSingleExp2Error = 3e-6;

// Both store 2^t as doubles, a lane each.
ITL_INLINE void store_exp2(double* to, Vec t) { store(to, exp2(t)); }

// For t up to 1. Powers are formed 2^125 times too large, which doubles their range downwards.
ITL_INLINE void store_exp2(double* to, Singles t) {
  const auto quartic = [](Singles r, float c0, float c1, float c2, float c3, float c4) {
    constexpr float k = 0x1p125f;
    return (((r * (k * c4) + k * c3) * r + k * c2) * r + k * c1) * r + k * c0;
  };
#if defined(__AVX512F__)
  const Singles r = _mm512_reduce_ps(t, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
  const __m512 power = _mm512_scalef_ps(
      quartic(r, 1.00000259, 0.693003834, 0.241442757, 0.0520114607, 0.0135341679), t);
  const Vec low = _mm512_cvtps_pd(_mm512_castps512_ps256(power));
  const Vec high = _mm512_cvtps_pd(_mm512_extractf32x8_ps(power, 1));
#else
  using Words = std::uint32_t __attribute__((vector_size(sizeof(Vec))));
  // Adding 1.5 * 2^23 rounds t to a whole number, and leaves that in the lowest bits.
  const Singles rounded = t + 0x1.8p23f, r = t - (rounded - 0x1.8p23f);
  const Singles fraction =
      quartic(r, 0.999999259, 0.693121815, 0.240247448, 0.0559178604, 0.0095701019);
  const Singles power = (Singles)((Words)fraction + ((Words)rounded << 23));
#if defined(__AVX__)
  const Vec low = _mm256_cvtps_pd(_mm256_castps256_ps128(power));
  const Vec high = _mm256_cvtps_pd(_mm256_extractf128_ps(power, 1));
#else
  const Vec low{power[0], power[1]}, high{power[2], power[3]};
#endif
#endif
  store(to, low * 0x1p-125);
  store(to + kLanes, high * 0x1p-125);
}

}  // namespace itl::simd
