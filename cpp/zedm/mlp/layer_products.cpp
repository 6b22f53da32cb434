#include "zedm/mlp/layer_products.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "infra/eigen.hpp"
#include "infra/simd_single.hpp"

namespace itl::zedm {
namespace {

// The largest block of the result that stays in registers.
constexpr int kMostRows = 6;
constexpr int kMostVectors = simd::kRegisters / 8;

// Each pass is c = a b. Knowing most of its strides at compile time halves a small block's cost.
enum class Pass { forward, backward, gradient };

struct Strides {
  Index a_row, a_col, b_and_c;
};

template <Pass Kind>
constexpr Strides strides_of(Index below) {
  if (Kind == Pass::forward) return {below, 1, kTileRows};
  if (Kind == Pass::backward) return {1, below, kTileRows};
  return {kTileRows, 1, round_up(below, kMaxLanes)};
}

template <class Real>
constexpr Index kLanesOf = sizeof(simd::Vec) / sizeof(Real);

template <Pass Kind, int Rows, int Vectors, class Real>
void multiply_block(const Real* a, const Real* b, Real* c, Index depth, Index below,
                    const Real* biases) {
  using Vec = decltype(simd::load(b));
  constexpr Index kLanes = kLanesOf<Real>;
  const auto [a_row, a_col, stride] = strides_of<Kind>(below);
  Vec sums[Rows][Vectors];
#pragma GCC unroll 6
  for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      sums[r][v] = Kind == Pass::forward ? biases[r] - Vec{} : Vec{};
    }
  }
  do {
#pragma GCC unroll 6
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) sums[r][v] += a[r * a_row] * simd::load(b + v * kLanes);
    }
    a += a_col;
    b += stride;
  } while (--depth > 0);
#pragma GCC unroll 6
  for (int r = 0; r < Rows; ++r, c += stride) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      if (Kind == Pass::gradient) sums[r][v] += simd::load(c + v * kLanes);
      simd::store(c + v * kLanes, sums[r][v]);
    }
  }
}

template <Pass Kind, class Real, int... Shape>
constexpr auto kernel_table(std::integer_sequence<int, Shape...>) {
  return std::array{
      &multiply_block<Kind, Shape / kMostVectors + 1, Shape % kMostVectors + 1, Real>...};
}

// The last two blocks share what is left, since a thin one would leave the multipliers idle.
constexpr Index next_block(Index left, Index most) {
  return left <= most ? left : std::min(most, (left + 1) / 2);
}

template <Pass Kind, class Real>
ITL_INLINE void multiply(const Real* a, const Real* b, Real* c, Index rows, Index depth, Index cols,
                         Index below, const Real* biases = nullptr) {
  constexpr Index kLanes = kLanesOf<Real>;
  static constexpr auto kKernels =
      kernel_table<Kind, Real>(std::make_integer_sequence<int, kMostRows * kMostVectors>{});
  const Strides strides = strides_of<Kind>(below);
  for (Index col = 0, vectors; col < cols; col += vectors * kLanes) {
    vectors = next_block(ceil_div(cols - col, kLanes), kMostVectors);
    for (Index row = 0, height; row < rows; row += height) {
      height = next_block(rows - row, kMostRows);
      kKernels[(height - 1) * kMostVectors + vectors - 1](
          a + row * strides.a_row, b + col, c + row * strides.b_and_c + col, depth, below,
          Kind == Pass::forward ? biases + row : nullptr);
    }
  }
}

}  // namespace

template <class Real>
void multiply_forward(const Real* parameters, Index units, Index below, const Real* inputs,
                      Index rows, Real* sums) {
  multiply<Pass::forward>(parameters, inputs, sums, units, below, rows, below,
                          parameters + units * below);
}

template void multiply_forward(const float*, Index, Index, const float*, Index, float*);
template void multiply_forward(const double*, Index, Index, const double*, Index, double*);

void multiply_backward(const double* parameters, Index units, Index below, const double* deltas,
                       Index rows, double* earlier) {
  multiply<Pass::backward>(parameters, deltas, earlier, below, units, rows, below);
}

void add_weight_gradient(const double* deltas, Index units, Index below, const double* inputs,
                         Index rows, double* gradient) {
  multiply<Pass::gradient>(deltas, inputs, gradient, units, rows, below, below);
}

// Eigen names its vector types in template arguments, where GCC warns that it drops their
// attributes.
#pragma GCC diagnostic ignored "-Wignored-attributes"
void transpose(Panel from, Index rows, Index cols, Panel to) {
  namespace packets = Eigen::internal;
  using Packet = packets::packet_traits<double>::type;
  constexpr int kSide = packets::unpacket_traits<Packet>::size;
  for (Index row = 0; row < rows; row += kSide) {
    for (Index col = 0; col < cols; col += kSide) {
      packets::PacketBlock<Packet, kSide> square;
#pragma GCC unroll 8
      for (int r = 0; r < kSide; ++r) {
        square.packet[r] = packets::ploadu<Packet>(from.row(row + r) + col);
      }
      packets::ptranspose(square);
#pragma GCC unroll 8
      for (int r = 0; r < kSide; ++r) packets::pstoreu(to.row(col + r) + row, square.packet[r]);
    }
  }
}

}  // namespace itl::zedm
