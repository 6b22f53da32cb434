// Vectors of float32, for sums whose tolerance allows them.
#pragma once

#include "infra/simd.hpp"

namespace itl::simd {

using Singles = float __attribute__((vector_size(sizeof(Vec))));
typedef float UnalignedSingles __attribute__((vector_size(sizeof(Vec)), aligned(sizeof(float))));

ITL_INLINE Singles load(const float* from) {
  return *reinterpret_cast<const UnalignedSingles*>(from);
}

ITL_INLINE void store(float* to, Singles value) {
  *reinterpret_cast<UnalignedSingles*>(to) = value;
}

// Single precision has little range, so its powers of two are formed kSingleGain times too large.
inline constexpr double kSingleGain = 0x1p96, kLowestSingleExponent = -190, kSingleExp2Error = 3e-6;

// kSingleGain 2^t for t up to 1, within kSingleExp2Error. Exactly 0 below kLowestSingleExponent.
ITL_INLINE Singles gained_exp2(Singles t) {
  const auto quartic = [](Singles r, float c0, float c1, float c2, float c3, float c4) {
    constexpr float k = kSingleGain;
    return (((r * (k * c4) + k * c3) * r + k * c2) * r + k * c1) * r + k * c0;
  };
  constexpr float kLowest = kLowestSingleExponent;
#if defined(__AVX512F__)
  const Singles r = _mm512_reduce_ps(t, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
  return _mm512_maskz_scalef_ps(
      _mm512_cmp_ps_mask(t, _mm512_set1_ps(kLowest), _CMP_GE_OQ),
      quartic(r, 1.00000259, 0.693003834, 0.241442757, 0.0520114607, 0.0135341679), t);
#else
  using Words = std::uint32_t __attribute__((vector_size(sizeof(Vec))));
  // Adding 1.5 * 2^23 rounds t to a whole number, and leaves that in the lowest bits.
  const Singles rounded = t + 0x1.8p23f, r = t - (rounded - 0x1.8p23f);
  const Singles fraction =
      quartic(r, 0.999999259, 0.693121815, 0.240247448, 0.0559178604, 0.0095701019);
  return (Singles)(((Words)fraction + ((Words)rounded << 23)) & (Words)(t >= kLowest));
#endif
}

// The sum of a vector's two halves, as doubles.
ITL_INLINE Vec folded(Vec v) { return v; }
ITL_INLINE Vec folded(Singles v) {
#if defined(__AVX512F__)
  return _mm512_cvtps_pd(_mm512_castps512_ps256(v) + _mm512_extractf32x8_ps(v, 1));
#elif defined(__AVX__)
  return _mm256_cvtps_pd(_mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1));
#else
  return Vec{v[0] + v[2], v[1] + v[3]};
#endif
}

}  // namespace itl::simd
