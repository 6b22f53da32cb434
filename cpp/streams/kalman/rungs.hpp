// A number for each rung of the ladder of noise ratios. Arithmetic works rung by rung, in vectors.
#pragma once

#include <functional>

#include "infra/simd.hpp"

namespace itl::streams::kalman {

inline constexpr Index kRungs = 8;

struct Rungs {
  static constexpr Index kParts = kRungs / simd::kLanes;

  simd::Vec parts[kParts];

  Rungs() {}
  ITL_INLINE Rungs(double value) {
    for (simd::Vec& part : parts) part = simd::broadcast(value);
  }

  double* data() { return reinterpret_cast<double*>(parts); }
  double operator[](Index rung) const { return parts[rung / simd::kLanes][rung % simd::kLanes]; }

  template <class Function, class... Others>
  ITL_INLINE Rungs map(Function function, const Others&... others) const {
    Rungs result;
#pragma GCC unroll 4
    for (Index k = 0; k < kParts; ++k) result.parts[k] = function(parts[k], others.parts[k]...);
    return result;
  }

  template <class Combine>
  ITL_INLINE simd::Vec folded(Combine combine) const {
    simd::Vec total = parts[0];
    for (Index k = 1; k < kParts; ++k) total = combine(total, parts[k]);
    return total;
  }
};

ITL_INLINE Rungs operator+(const Rungs& a, const Rungs& b) { return a.map(std::plus<>(), b); }
ITL_INLINE Rungs operator-(const Rungs& a, const Rungs& b) { return a.map(std::minus<>(), b); }
ITL_INLINE Rungs operator*(const Rungs& a, const Rungs& b) { return a.map(std::multiplies<>(), b); }
ITL_INLINE Rungs operator/(const Rungs& a, const Rungs& b) { return a.map(std::divides<>(), b); }
ITL_INLINE void operator+=(Rungs& a, const Rungs& b) { a = a + b; }
ITL_INLINE void operator-=(Rungs& a, const Rungs& b) { a = a - b; }
ITL_INLINE void operator*=(Rungs& a, const Rungs& b) { a = a * b; }
ITL_INLINE Rungs exp_of(const Rungs& a) { return a.map(simd::exp); }
ITL_INLINE Rungs log_of(const Rungs& a) { return a.map(simd::log); }
ITL_INLINE Rungs at_least(const Rungs& a, const Rungs& b) { return b.map(simd::max, a); }
ITL_INLINE Rungs at_most(const Rungs& a, const Rungs& b) { return b.map(simd::min, a); }
ITL_INLINE double sum(const Rungs& a) { return simd::sum(a.folded(std::plus<>())); }
ITL_INLINE double largest(const Rungs& a) { return simd::largest(a.folded(simd::max)); }

ITL_INLINE Index likeliest(const Rungs& chances) {
  const double most = largest(chances);
  unsigned found = 1u << (kRungs - 1);
  for (Index k = 0; k < Rungs::kParts; ++k)
    found |= simd::lanes_set(chances.parts[k] == most) << (k * simd::kLanes);
  return __builtin_ctz(found);
}

}  // namespace itl::streams::kalman
