// Tensor-product Chebyshev series in one to three dimensions, which both expansions are made of.
//
// A tensor has kOrder<D>^D entries, the last axis contiguous. Points are handled in chunks, with a
// table of kOrder<D> rows per axis: basis[k * kChunk + j] is function k at point j.
#pragma once

#include <array>
#include <vector>

#include "engine/query.hpp"
#include "infra/simd.hpp"

namespace itl::chebyshev {

// Multiples of every vector length. Fewer, larger cells repay the higher order in three dimensions.
constexpr Index order(Index dims) { return dims < 3 ? 16 : 24; }
constexpr Index tensor_size(Index dims) {
  return order(dims) * (dims > 1 ? order(dims) : 1) * (dims > 2 ? order(dims) : 1);
}

inline constexpr Index kChunk = 96;

// A term as a sum of products of powers of z, since expansions treat each axis apart.
struct Monomial {
  Index term;
  std::array<int, 3> powers;
};
inline constexpr int kHighestPower = 4;
std::vector<Monomial> monomials_of(const std::vector<Term>& terms, Index dims);

// The k-th of `count` interpolation nodes in [-1, 1].
double node(Index k, Index count);
// The matrix from values at those nodes to coefficients: entry [k * count + i].
std::vector<double> coefficients_from_values(Index count);

// Applies a square matrix along one axis and adds the result to `out`. `transposed` holds the
// matrix by columns: out[.. i ..] += transposed[k * order + i] * in[.. k ..].
void add_along_axis(Index dims, Index axis, const double* transposed, const double* in,
                    double* out);

// Scratch space for chunks of points.
class Chunk {
 public:
  explicit Chunk(Index dims);

  double* coordinates(Index axis) { return coordinates_.data() + axis * kChunk; }
  double* basis(Index axis) { return basis_.data() + axis * order(dims_) * kChunk; }

  // Fills the tables from coordinates(), which lie in [-1, 1].
  void fill_basis(Index count);
  // tensor += the sum over points of weights[j] times the outer product of their bases. Weights
  // must be 0 from `count` to the end of the vector.
  void add_moments(const double* weights, Index count, double* tensor);
  // values[j] += the series at point j. Whole vectors are written.
  void add_values(const double* tensor, Index count, double* values);

 private:
  Index dims_;
  Buffer<double> coordinates_, basis_, by_point_, partial_;
};

}  // namespace itl::chebyshev
