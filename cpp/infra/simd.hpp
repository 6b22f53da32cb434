// The vector type and its elementary functions: the one place that knows the instruction set.
#pragma once

#if !defined(ITLKIT_INSTRUCTION_SET)
#error "a file with vector code must match vector_code in CMakeLists.txt"
#endif

#include <cstdint>
#include <cstring>

#if defined(__AVX__)
// GCC 12 warns about the deliberately undefined vectors inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

#include "infra/common.hpp"

#define ITL_INLINE inline __attribute__((always_inline))

namespace itl::simd {

#if defined(__AVX512F__)
inline constexpr int kLanes = 8;
#elif defined(__AVX__)
inline constexpr int kLanes = 4;
#else
inline constexpr int kLanes = 2;
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int kRegisters = 32;
#else
inline constexpr int kRegisters = 16;
#endif

// Arithmetic, comparisons, `?:` and `[]` work lane by lane, also with a double on one side.
using Vec = double __attribute__((vector_size(kLanes * sizeof(double))));
using Mask = decltype(Vec{} < Vec{});
using Bits = std::uint64_t __attribute__((vector_size(sizeof(Vec))));
// A typedef, because Clang ignores a lowered alignment on an alias declaration.
typedef double UnalignedVec __attribute__((vector_size(sizeof(Vec)), aligned(sizeof(double))));
static_assert(alignof(UnalignedVec) == sizeof(double));

ITL_INLINE Vec broadcast(double value) { return value - Vec{}; }
ITL_INLINE Vec load(const double* from) { return *reinterpret_cast<const UnalignedVec*>(from); }
ITL_INLINE void store(double* to, Vec value) { *reinterpret_cast<UnalignedVec*>(to) = value; }

// The value as it stands, which the compiler may not fuse into a later addition.
ITL_INLINE double rounded(double value) {
  volatile double stored = value;
  return stored;
}

// True in the lanes below `count`, which may be negative or exceed kLanes.
ITL_INLINE Mask first_lanes(Index count) {
  static constexpr double kLaneNumbers[kMaxLanes] = {0, 1, 2, 3, 4, 5, 6, 7};
  return load(kLaneNumbers) < static_cast<double>(count);
}

// The first `count` values (0 <= count), then zeros. Touches no memory beyond them.
ITL_INLINE Vec load_first(const double* from, Index count) {
  if (count >= kLanes) return load(from);
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_pd(static_cast<__mmask8>((1u << count) - 1), from);
#elif defined(__AVX__)
  return _mm256_maskload_pd(from, (__m256i)first_lanes(count));
#else
  return Vec{count > 0 ? *from : 0.0, 0.0};
#endif
}

ITL_INLINE void store_first(double* to, Vec value, Index count) {
  if (count >= kLanes) return store(to, value);
#if defined(__AVX512F__)
  _mm512_mask_storeu_pd(to, static_cast<__mmask8>((1u << count) - 1), value);
#else
  for (Index lane = 0; lane < count; ++lane) to[lane] = value[lane];
#endif
}

// Both return `b` where either argument is NaN.
ITL_INLINE Vec min(Vec a, Vec b) {
#if defined(__AVX512F__)
  return _mm512_min_pd(a, b);
#elif defined(__AVX__)
  return _mm256_min_pd(a, b);
#else
  return a < b ? a : b;
#endif
}

ITL_INLINE Vec max(Vec a, Vec b) {
#if defined(__AVX512F__)
  return _mm512_max_pd(a, b);
#elif defined(__AVX__)
  return _mm256_max_pd(a, b);
#else
  return a > b ? a : b;
#endif
}

ITL_INLINE Vec abs(Vec value) { return (Vec)((Bits)value & ~(std::uint64_t{1} << 63)); }

// Combines the lanes pairwise with a lane-wise `combine(Vec, Vec)`.
template <class Combine>
ITL_INLINE double reduce(Vec v, Combine combine) {
#if defined(__AVX512F__)
  v = combine(v, _mm512_shuffle_f64x2(v, v, 0x4E));
  v = combine(v, _mm512_permutex_pd(v, 0x4E));
  return combine(v, _mm512_permute_pd(v, 0x55))[0];
#elif defined(__AVX__)
  v = combine(v, _mm256_permute2f128_pd(v, v, 1));
  return combine(v, _mm256_permute_pd(v, 0x5))[0];
#else
  return combine(v, Vec{v[1], v[0]})[0];
#endif
}

ITL_INLINE double sum(Vec v) {
  return reduce(v, [](Vec a, Vec b) { return a + b; });
}
// Lane k of the result is the sum of v[k], for kLanes vectors.
ITL_INLINE Vec sums_of(const Vec* v) {
#if defined(__AVX512F__)
  const auto pair = [=](int k) -> Vec {
    return _mm512_unpacklo_pd(v[k], v[k + 1]) + _mm512_unpackhi_pd(v[k], v[k + 1]);
  };
  const auto join = [](Vec a, Vec b) -> Vec {
    return _mm512_shuffle_f64x2(a, b, 0x88) + _mm512_shuffle_f64x2(a, b, 0xDD);
  };
  return join(join(pair(0), pair(2)), join(pair(4), pair(6)));
#elif defined(__AVX__)
  const Vec low = _mm256_hadd_pd(v[0], v[1]), high = _mm256_hadd_pd(v[2], v[3]);
  return _mm256_permute2f128_pd(low, high, 0x20) + _mm256_permute2f128_pd(low, high, 0x31);
#else
  return Vec{sum(v[0]), sum(v[1])};
#endif
}
ITL_INLINE double smallest(Vec v) {
  return reduce(v, [](Vec a, Vec b) { return min(a, b); });
}
ITL_INLINE double largest(Vec v) {
  return reduce(v, [](Vec a, Vec b) { return max(a, b); });
}

// Bit i is set where lane i is true.
ITL_INLINE unsigned lanes_set(Mask mask) {
#if defined(__AVX512F__)
  return _mm512_movepi64_mask((__m512i)mask);
#elif defined(__AVX__)
  return static_cast<unsigned>(_mm256_movemask_pd((__m256d)mask));
#else
  return static_cast<unsigned>((mask[0] & 1) | (mask[1] & 2));
#endif
}

// c0 + c1 x + c2 x² + ...
ITL_INLINE Vec polynomial(Vec, double c0) { return broadcast(c0); }
template <class... Higher>
ITL_INLINE Vec polynomial(Vec x, double c0, Higher... higher) {
  return polynomial(x, higher...) * x + c0;
}

// 2^t for t < 1023, within 2e-14 relative. Exactly 1 at 0, and exactly 0 from -inf up to -1021:
// subnormal results would cost a hundred cycles each on many CPUs.
ITL_INLINE Vec exp2(Vec t) {
  constexpr double kLowest = -1021;
#if defined(__AVX512F__)
  const Vec low{1.0,
                1.0442737824274138,
                1.0905077326652577,
                1.1387886347566916,
                1.189207115002721,
                1.241857812073484,
                1.2968395546510096,
                1.3542555469368927};
  const Vec high{1.4142135623730951, 1.4768261459394993, 1.5422108254079407, 1.6104903319492543,
                 1.681792830507429,  1.7562521603732995, 1.8340080864093424, 1.9152065613971474};
  constexpr int kDown = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;
  // t = whole + sixteenths / 16 + r. Adding 1.5 * 2^48 leaves the sixteenths in the lowest bits.
  const __m512d sixteenths = _mm512_add_round_pd(t, broadcast(0x1.8p48), kDown);
  const Vec r = _mm512_reduce_pd(t, (4 << 4) | kDown);
  const Vec power = polynomial(r, 1.0, 0.6931471805602367, 0.24022650672601625,
                               0.055504138480281254, 0.009616795289953878, 0.0013576676534823961);
  const Vec step = _mm512_permutex2var_pd(low, _mm512_castpd_si512(sixteenths), high);
  return _mm512_maskz_scalef_pd(_mm512_cmp_pd_mask(t, broadcast(kLowest), _CMP_NLE_UQ),
                                power * step, t);
#else
  // Adding 1.5 * 2^52 rounds t to a whole number, and leaves that in the lowest bits.
  const Vec rounded = t + 0x1.8p52;
  const Vec r = t - (rounded - 0x1.8p52);
  // The odd and the even powers are two short chains, in place of a long one.
  const Vec square = r * r;
  const Vec power =
      polynomial(square, 0.6931471805598851, 0.055504108668415784, 0.001333355762547282,
                 1.5252990011069037e-05, 1.0148341822979249e-07) *
          r +
      polynomial(square, 1.0, 0.24022650695722816, 0.009618129181163948, 0.00015403440884657535,
                 1.3258335330927138e-06);
  return (Vec)(((Bits)power + ((Bits)rounded << 52)) & (Bits)(t > kLowest));
#endif
}

ITL_INLINE Vec exp(Vec x) { return exp2(x * kLog2E); }

// The natural logarithm of positive, normal, finite numbers, within 4e-16 relative.
ITL_INLINE Vec log(Vec x) {
  // x = 2^exponent * m, with m between sqrt(1/2) and sqrt(2).
  constexpr std::uint64_t kOne = 0x3FF0000000000000, kRootHalf = 0x3FE6A09E667F3BCD;
  const Bits biased = ((Bits)x + (kOne - kRootHalf)) >> 52;
  const Vec m = (Vec)((Bits)x - (biased << 52) + kOne);
  const Vec exponent = (Vec)(biased | (Bits)broadcast(0x1p52)) - (0x1p52 + 1023);
  const Vec s = (m - 1.0) / (m + 1.0);
  return exponent * kLn2 + s * polynomial(s * s, 2.0, 0.666666666666667, 0.3999999999989945,
                                          0.28571428626001427, 0.22222211130560726,
                                          0.18182889433757515, 0.15331711346672997,
                                          0.14616576421644387);
}

}  // namespace itl::simd
