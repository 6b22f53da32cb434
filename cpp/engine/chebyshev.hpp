// Tensor-product Chebyshev series in one to three dimensions, which both expansions are made of.
//
// A tensor has kOrder<D>^D entries, the last axis contiguous. Points are handled in chunks, with a
// table of kOrder<D> rows per axis: basis[k * kChunk + j] is function k at point j.
#pragma once

#include <array>
#include <vector>

#include "engine/query.hpp"
#include "infra/simd.hpp"

namespace itl::engine::chebyshev {

// Multiples of every vector length. Fewer, larger cells repay the higher order in three dimensions.
constexpr Index order(Index dims) { return dims < 3 ? 16 : 24; }
constexpr Index tensor_size(Index dims) {
  return order(dims) * (dims > 1 ? order(dims) : 1) * (dims > 2 ? order(dims) : 1);
}

// Points per chunk with tables, and on a line, where none are needed.
inline constexpr Index kChunk = 96, kLineChunk = 5 * kChunk;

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

  Index capacity() const { return dims_ == 1 ? kLineChunk : kChunk; }
  // To be filled with values in [-1, 1], up to the end of the last vector.
  double* coordinates(Index axis) { return coordinates_.data() + axis * kChunk; }

  // tensor += the sum over the points of weight times Chebyshev basis. Null weights are 1.
  void add_moments(const double* weights, Index count, double* tensor);

  // The same for up to kChunk points and any functions, which the caller has put in the tables.
  double* basis(Index axis) { return basis_.data() + axis * order(dims_) * kChunk; }
  void add_outer_products(const double* weights, Index count, double* tensor);

  // values[t * stride + j] = the t-th of the consecutive tensors at point j, in whole vectors.
  void evaluate(const double* tensors, Index terms, Index count, double* values, Index stride);

 private:
  void fill_basis(Index count);
  void evaluate_from_tables(const double* tensor, Index count, double* values);

  Index dims_;
  Buffer<double> coordinates_, basis_, by_point_, partial_;
};

}  // namespace itl::engine::chebyshev
