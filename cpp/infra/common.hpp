// Aliases and constants that every layer shares.
#pragma once

#include <cstddef>
#include <limits>

namespace itl {

using Index = std::ptrdiff_t;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kLn2 = 0.6931471805599453;
inline constexpr double kLog2E = 1.4426950408889634;
inline constexpr double kPi = 3.141592653589793;
inline constexpr double kLogSqrt2Pi = 0.9189385332046728;

// Numbers that are this close, relative to their size, tie. Rounded data often meet a limit
// exactly, and then neither their units nor a sum's rounding may decide the comparison.
inline constexpr double kTie = 1e-9;
constexpr bool exceeds(double value, double limit) {
  return value > limit * (limit > 0 ? 1 + kTie : 1 - kTie);
}

// Doubles in the widest vector of any instruction set. Storage is padded and aligned to it, so
// that a type has the same layout in the bindings as in every build of the core.
inline constexpr Index kMaxLanes = 8;

constexpr Index ceil_div(Index value, Index step) { return (value + step - 1) / step; }
constexpr Index round_up(Index value, Index step) { return ceil_div(value, step) * step; }

template <class Container>
constexpr Index length(const Container& container) {
  return static_cast<Index>(container.size());
}

// A borrowed matrix with any strides, counted in elements.
struct MatrixView {
  const double* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index row_stride = 0;
  Index col_stride = 0;

  double operator()(Index row, Index col) const {
    return data[row * row_stride + col * col_stride];
  }
};

}  // namespace itl
