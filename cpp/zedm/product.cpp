#include "zedm/product.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "infra/eigen.hpp"

namespace itl::zedm {
namespace {

using simd::kLanes;
using simd::Vec;

// The largest block of the result that stays in registers.
constexpr int kMostRows = 6;
constexpr int kMostVectors = simd::kRegisters / 8;

struct Product {
  MatrixView a;
  Panel b;
  Panel c;
  const double* offsets;
  bool adds;
};

// Works out `repeats` blocks of the result, one below the other, from (row, col) on.
template <int Rows, int Vectors>
void multiply_blocks(const Product& product, Index row, Index col, Index repeats) {
  const auto [a, b, c, offsets, adds] = product;
  for (; repeats > 0; --repeats, row += Rows) {
    Vec sums[Rows][Vectors];
#pragma GCC unroll 6
    for (int r = 0; r < Rows; ++r) {
      const Vec offset = simd::broadcast(offsets ? offsets[row + r] : 0.0);
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) {
        sums[r][v] = adds ? simd::load(c.row(row + r) + col + v * kLanes) : offset;
      }
    }
    const double* left = a.data + row * a.row_stride;
    const double* right = b.data + col;
    Index k = a.cols;
    do {
#pragma GCC unroll 6
      for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v) {
          sums[r][v] += left[r * a.row_stride] * simd::load(right + v * kLanes);
        }
      }
      left += a.col_stride;
      right += b.stride;
    } while (--k > 0);
#pragma GCC unroll 6
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) simd::store(c.row(row + r) + col + v * kLanes, sums[r][v]);
    }
  }
}

template <int... Shape>
constexpr auto kernel_table(std::integer_sequence<int, Shape...>) {
  return std::array{&multiply_blocks<Shape / kMostVectors + 1, Shape % kMostVectors + 1>...};
}
constexpr auto kKernels = kernel_table(std::make_integer_sequence<int, kMostRows * kMostVectors>{});

// Blocks are of nearly equal size: a thin last one would leave the multipliers idle.
void run(const Product& product, Index cols) {
  const Index blocks = ceil_div(product.a.rows, kMostRows);
  const Index rows = product.a.rows / blocks, taller = product.a.rows % blocks;
  for (Index col = 0; col < cols;) {
    const Index left = ceil_div(cols - col, kLanes);
    const Index vectors =
        left <= kMostVectors ? left : std::min<Index>(kMostVectors, (left + 1) / 2);
    if (taller > 0) kKernels[rows * kMostVectors + vectors - 1](product, 0, col, taller);
    kKernels[(rows - 1) * kMostVectors + vectors - 1](product, taller * (rows + 1), col,
                                                      blocks - taller);
    col += vectors * kLanes;
  }
}

}  // namespace

void multiply(const MatrixView& a, Panel b, Index cols, const double* offsets, Panel c) {
  run({a, b, c, offsets, false}, cols);
}

void multiply_add(const MatrixView& a, Panel b, Index cols, Panel c) {
  run({a, b, c, nullptr, true}, cols);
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
