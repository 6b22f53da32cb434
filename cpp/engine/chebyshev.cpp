#include "engine/chebyshev.hpp"

#include <cmath>

namespace itl::engine::chebyshev {
namespace {

using simd::kLanes;
using simd::Vec;

// c[R][V vectors] (+)= a b, where a(i, k) = a[i * a_row + k * a_step]. Eigen's product spends
// longer packing matrices this small than multiplying them.
template <int R, int V, bool kAdd>
ITL_INLINE void multiply_block(const double* a, Index a_row, Index a_step, const double* b,
                               Index b_row, Index depth, double* c, Index c_row) {
  Vec sums[R][V] = {};
  Index k = 0;
  do {
    Vec right[V];
    for (int v = 0; v < V; ++v) right[v] = simd::load(b + k * b_row + v * kLanes);
#pragma GCC unroll 8
    for (int r = 0; r < R; ++r) {
      for (int v = 0; v < V; ++v) sums[r][v] += a[r * a_row + k * a_step] * right[v];
    }
  } while (++k < depth);
#pragma GCC unroll 8
  for (int r = 0; r < R; ++r) {
    for (int v = 0; v < V; ++v) {
      double* place = c + r * c_row + v * kLanes;
      simd::store(place, kAdd ? simd::load(place) + sums[r][v] : sums[r][v]);
    }
  }
}

// The same for `rows` (a multiple of 8) by `cols` (rounded up to whole vectors).
template <bool kAdd>
void multiply(Index rows, Index cols, Index depth, const double* a, Index a_row, Index a_step,
              const double* b, Index b_row, double* c, Index c_row) {
  constexpr int R = simd::kRegisters / 4;
  const auto columns = [&](Index j, auto vectors) {
    for (Index i = 0; i < rows; i += R) {
      multiply_block<R, decltype(vectors)::value, kAdd>(a + i * a_row, a_row, a_step, b + j, b_row,
                                                        depth, c + i * c_row + j, c_row);
    }
  };
  for (Index j = 0, left = ceil_div(cols, kLanes); left > 0;) {
    const Index vectors = left == 1 ? 1 : left == 2 || left == 4 ? 2 : 3;
    if (vectors == 3) {
      columns(j, std::integral_constant<int, 3>{});
    } else if (vectors == 2) {
      columns(j, std::integral_constant<int, 2>{});
    } else {
      columns(j, std::integral_constant<int, 1>{});
    }
    j += vectors * kLanes;
    left -= vectors;
  }
}

constexpr Index kLineOrder = order(1);

// The sums of weight * x^k take one operation a term, where the Chebyshev recurrence takes two.
// Converting them magnifies rounding by up to 3e5 in the last moment, but the kernel's own
// coefficients fall much faster than that grows.
struct PowerBasis {
  double of_chebyshev[kLineOrder][kLineOrder] = {};  // T(k) = the sum of [k][m] x^m.

  constexpr PowerBasis() {
    of_chebyshev[0][0] = of_chebyshev[1][1] = 1;
    for (Index k = 2; k < kLineOrder; ++k) {
      for (Index m = 0; m <= k; ++m) {
        of_chebyshev[k][m] = (m ? 2 * of_chebyshev[k - 1][m - 1] : 0) - of_chebyshev[k - 2][m];
      }
    }
  }
};
constexpr PowerBasis kPowers;

void add_line_moments(const double* x, const double* weights, Index count, double* moments) {
  Vec sums[kLineOrder] = {};
  for (Index j = 0; j < count; j += kLanes) {
    const Vec weight = weights                        ? simd::load_first(weights + j, count - j)
                       : simd::first_lanes(count - j) ? simd::broadcast(1)
                                                      : Vec{};
    const Vec x1 = simd::load(x + j), x2 = x1 * x1, x3 = x2 * x1, x4 = x2 * x2;
    Vec base = weight;
#pragma GCC unroll 4
    for (Index m = 0; m < kLineOrder; m += 4, base *= x4) {
      sums[m] += base;
      sums[m + 1] += base * x1;
      sums[m + 2] += base * x2;
      sums[m + 3] += base * x3;
    }
  }
  double totals[kLineOrder];
#pragma GCC unroll 16
  for (Index m = 0; m < kLineOrder; ++m) totals[m] = simd::sum(sums[m]);
#pragma GCC unroll 16
  for (Index k = 0; k < kLineOrder; ++k) {
    double moment = 0;
#pragma GCC unroll 8
    for (Index m = k % 2; m <= k; m += 2) moment += kPowers.of_chebyshev[k][m] * totals[m];
    moments[k] += moment;
  }
}

void evaluate_on_line(const double* series, const double* x, Index count, double* values) {
  double powers[kLineOrder];
  multiply_block<1, kLineOrder / kLanes, false>(series, 0, 1, kPowers.of_chebyshev[0], kLineOrder,
                                                kLineOrder, powers, 0);
  for (Index j = 0; j < count; j += kLanes) {
    // The even and odd parts apart, for two short chains of dependent operations.
    const Vec point = simd::load(x + j), square = point * point;
    Vec even = simd::broadcast(powers[kLineOrder - 2]),
        odd = simd::broadcast(powers[kLineOrder - 1]);
#pragma GCC unroll 8
    for (Index m = kLineOrder - 4; m >= 0; m -= 2) {
      even = even * square + powers[m];
      odd = odd * square + powers[m + 1];
    }
    simd::store(values + j, even + odd * point);
  }
}

std::vector<std::array<int, 3>> powers_of(const Factor& factor, Index dims) {
  std::vector<std::array<int, 3>> sum(factor.kind == Factor::kRadius ? dims : 1, {0, 0, 0});
  for (Index i = 0; i < length(sum); ++i) {
    const Index axis = factor.kind == Factor::kRadius ? i : factor.axis;
    sum[i][axis] = factor.kind == Factor::kOne ? 0 : factor.kind == Factor::kDifference ? 1 : 2;
  }
  return sum;
}

}  // namespace

std::vector<Monomial> monomials_of(const std::vector<Term>& terms, Index dims) {
  std::vector<Monomial> monomials;
  for (Index t = 0; t < length(terms); ++t) {
    for (const auto& p : powers_of(terms[t].first, dims)) {
      for (const auto& q : powers_of(terms[t].second, dims)) {
        monomials.push_back({t, {p[0] + q[0], p[1] + q[1], p[2] + q[2]}});
      }
    }
  }
  return monomials;
}

double node(Index k, Index count) { return std::cos(kPi * (k + 0.5) / count); }

std::vector<double> coefficients_from_values(Index count) {
  std::vector<double> matrix(count * count);
  for (Index k = 0; k < count; ++k) {
    for (Index i = 0; i < count; ++i) {
      // Reducing the angle in integers keeps the cosines exact to rounding.
      const Index angle = k * (2 * i + 1) % (4 * count);
      matrix[k * count + i] = (k ? 2.0 : 1.0) / count * std::cos(kPi * angle / (2 * count));
    }
  }
  return matrix;
}

void add_along_axis(Index dims, Index axis, const double* transposed, const double* in,
                    double* out) {
  const Index p = order(dims), size = tensor_size(dims);
  if (dims == 1) {
    multiply_block<1, order(1) / kLanes, true>(in, 0, 1, transposed, p, p, out, 0);
  } else if (axis == dims - 1) {
    multiply<true>(size / p, p, p, in, p, 1, transposed, p, out, p);
  } else {
    const Index inner = axis == 0 ? size / p : p;
    for (Index start = 0; start < size; start += p * inner) {
      multiply<true>(p, inner, p, transposed, 1, p, in + start, inner, out + start, inner);
    }
  }
}

Chunk::Chunk(Index dims)
    : dims_(dims),
      coordinates_(kLineChunk, 0.0),
      basis_(dims * order(dims) * kChunk),
      by_point_(dims > 1 ? order(dims) * kChunk : 0),
      partial_(by_point_.size()) {}

void Chunk::fill_basis(Index count) {
  for (Index a = 0; a < dims_; ++a) {
    double* table = basis(a);
    for (Index j = 0; j < count; j += kLanes) {
      const Vec x = simd::load(coordinates(a) + j), twice = x + x;
      Vec previous = x, current = simd::broadcast(1);  // T(-1) = T(1).
      for (Index k = 0, p = order(dims_); k < p; ++k) {
        simd::store(table + k * kChunk + j, current);
        previous = std::exchange(current, twice * current - previous);
      }
    }
  }
}

void Chunk::add_moments(const double* weights, Index count, double* tensor) {
  if (dims_ == 1) return add_line_moments(coordinates(0), weights, count, tensor);
  fill_basis(count);
  add_outer_products(weights, count, tensor);
}

void Chunk::add_outer_products(const double* weights, Index count, double* tensor) {
  const Index p = order(dims_);
  const double* last = basis(dims_ - 1);
  if (dims_ == 1) {
    for (Index k = 0; k < p; ++k) {
      Vec sum{};
      for (Index j = 0; j < count; j += kLanes) {
        sum += simd::load_first(weights + j, count - j) * simd::load(last + k * kChunk + j);
      }
      tensor[k] += simd::sum(sum);
    }
    return;
  }
  for (Index j = 0; j < count; ++j) {
    const double weight = weights ? weights[j] : 1;
    for (Index k = 0; k < p; ++k) by_point_[j * p + k] = weight * last[k * kChunk + j];
  }
  for (Index slice = 0; slice < tensor_size(dims_) / (p * p); ++slice) {
    const double* left = basis(dims_ - 2);
    if (dims_ == 3) {
      for (Index j = 0; j < count; j += kLanes) {
        const Vec outer = simd::load(basis(0) + slice * kChunk + j);
        for (Index k = 0; k < p; ++k) {
          simd::store(&partial_[k * kChunk + j], outer * simd::load(left + k * kChunk + j));
        }
      }
      left = partial_.data();
    }
    multiply<true>(p, p, count, left, kChunk, 1, by_point_.data(), p, tensor + slice * p * p, p);
  }
}

void Chunk::evaluate(const double* tensors, Index terms, Index count, double* values,
                     Index stride) {
  if (dims_ > 1) fill_basis(count);
  for (Index t = 0; t < terms; ++t, tensors += tensor_size(dims_), values += stride) {
    dims_ > 1 ? evaluate_from_tables(tensors, count, values)
              : evaluate_on_line(tensors, coordinates(0), count, values);
  }
}

void Chunk::evaluate_from_tables(const double* tensor, Index count, double* values) {
  const Index p = order(dims_);
  for (Index slice = 0; slice < tensor_size(dims_) / (p * p); ++slice) {
    multiply<false>(p, count, p, tensor + slice * p * p, p, 1, basis(dims_ - 1), kChunk,
                    partial_.data(), kChunk);
    const double* middle = basis(dims_ - 2);
    for (Index j = 0; j < count; j += kLanes) {
      Vec sums[2] = {};
      for (Index k = 0; k < p; k += 2) {
        for (int h : {0, 1}) {
          const Index place = (k + h) * kChunk + j;
          sums[h] += simd::load(&partial_[place]) * simd::load(middle + place);
        }
      }
      Vec sum = sums[0] + sums[1];
      if (dims_ == 3) sum *= simd::load(basis(0) + slice * kChunk + j);
      simd::store(values + j, slice ? simd::load(values + j) + sum : sum);
    }
  }
}

}  // namespace itl::engine::chebyshev
