#include "regression/linear/tall_matrices.hpp"

#include <cmath>

#include "infra/eigen.hpp"

namespace itl::regression {
namespace {

using ConstBlock = Eigen::Map<const Eigen::MatrixXd, 0, Eigen::OuterStride<>>;
using Segment = Eigen::Map<Eigen::VectorXd>;
using ConstSegment = Eigen::Map<const Eigen::VectorXd>;

constexpr Index kBand = 512, kMostParts = 8;
// Relative to the largest, a Gram matrix's eigenvalues below this are rounding errors.
constexpr double kRankTolerance = 1e-13;
constexpr double kClearlyFullRank = 1e-5;
// A fit makes dozens of short passes. While a BLAS library's idle threads still spin, as they do
// after most other estimators, each pass that is shared can wait milliseconds for a core.
constexpr double kLeastSharedCycles = 3.5e6;

ConstBlock band_of(const Columns& x, Index begin, Index count) {
  return {x.col(0) + begin, count, x.cols(), Eigen::OuterStride<>(x.stride())};
}

Index parts_of(const Columns& x) { return std::min(ceil_div(x.rows(), kBand), kMostParts); }

// Calls body(part, begin, count) for bands of rows; those of one part come in order.
template <class Body>
void for_each_band(const Columns& x, double cycles_per_cell, Context& context, Body body) {
  const Index n = x.rows(), parts = parts_of(x);
  const double cycles = cycles_per_cell * n * x.cols();
  context.parallel_for(parts, worth_sharing(cycles), [&](Index part, int) {
    const Index first = round_up(n * part / parts, 2 * kMaxLanes);
    const Index end = std::min(n, round_up(n * (part + 1) / parts, 2 * kMaxLanes));
    for (Index begin = first; begin < end; begin += kBand) {
      if (begin > first) context.checkpoint();
      body(part, begin, std::min(kBand, end - begin));
    }
  });
}

// Adds the products of `left`, one band of the columns from `a` times the weights, and of the
// columns from `b` to the lower half.
template <int kHigh, int kWide>
void add_products(const double (&left)[kHigh][kBand], const Columns& x, Index begin, Index count,
                  Index a, Index b, Columns& sums) {
  const double* right[kWide];
  for (int c = 0; c < kWide; ++c) right[c] = x.col(std::min(b + c, x.cols() - 1)) + begin;
  simd::Vec products[kHigh][kWide] = {};
  for (Index i = 0; i < count; i += simd::kLanes) {
    // Adding 0 keeps a value in a register. GCC would load it again for every product.
    simd::Vec values[kWide];
    for (int c = 0; c < kWide; ++c) values[c] = simd::load(right[c] + i) + 0.0;
    for (int r = 0; r < kHigh; ++r) {
      const simd::Vec weighted = simd::load(left[r] + i) + 0.0;
      for (int c = 0; c < kWide; ++c) products[r][c] += weighted * values[c];
    }
  }
#pragma GCC unroll 32
  for (int k = 0; k < kHigh * kWide; ++k) {
    const Index row = a + k % kHigh, col = b + k / kHigh;
    if (col <= row && row < x.cols()) sums(row, col) += simd::sum(products[k % kHigh][k / kHigh]);
  }
}

template <int kHigh, int kWide>
Columns tiled_gram(const Columns& x, const Vector& weights, Context& context) {
  const Index p = x.cols();
  std::vector<Columns> parts;
  while (length(parts) < std::max<Index>(parts_of(x), 1)) parts.emplace_back(p, p, 0.0);
  for_each_band(x, 0.3 + 0.05 * p, context, [&](Index part, Index begin, Index count) {
    alignas(64) double left[kHigh][kBand];
    for (Index a = 0; a < p; a += kHigh) {
      for (int r = 0; r < kHigh; ++r) {
        const double* column = x.col(std::min(a + r, p - 1)) + begin;
        for (Index i = 0; i < count; i += simd::kLanes) {
          const simd::Vec weight = simd::load_first(&weights[begin + i], count - i);
          simd::store(left[r] + i, weight * simd::load(column + i));
        }
      }
      for (Index b = 0; b < std::min(a + kHigh, p); b += kWide) {
        add_products<kHigh, kWide>(left, x, begin, count, a, b, parts[part]);
      }
    }
  });
  for (Index part = 1; part < length(parts); ++part) {
    for (Index c = 0; c < p; ++c) Segment(parts[0].col(c), p) += Segment(parts[part].col(c), p);
  }
  return std::move(parts[0]);
}

// Writes kWide columns of X R, from `first` on, for two vectors of rows from `row`. Those columns
// of R are 0 from row `depth` on.
template <int kWide>
void multiply_rows(const Columns& x, const Columns& right, Index row, Index first, Index depth,
                   Columns& out) {
  const double* factors[kWide];
  for (int k = 0; k < kWide; ++k) factors[k] = right.col(std::min(first + k, right.cols() - 1));
  simd::Vec upper[kWide] = {}, lower[kWide] = {};
  for (Index c = 0; c < depth; ++c) {
    const simd::Vec a = simd::load(x.col(c) + row), b = simd::load(x.col(c) + row + simd::kLanes);
    for (int k = 0; k < kWide; ++k) {
      upper[k] += a * factors[k][c];
      lower[k] += b * factors[k][c];
    }
  }
#pragma GCC unroll 8
  for (int k = 0; k < kWide; ++k) {
    if (first + k >= right.cols()) break;
    simd::store(out.col(first + k) + row, upper[k]);
    simd::store(out.col(first + k) + row + simd::kLanes, lower[k]);
  }
}

}  // namespace

double worth_sharing(double cycles) { return cycles < kLeastSharedCycles ? 0 : cycles; }

Columns squared(Columns x) {
  for (Index c = 0; c < x.cols(); ++c)
    Segment(x.col(c), x.rows()).array() *= Segment(x.col(c), x.rows()).array();
  return x;
}

Columns transposed(const Columns& x) {
  return Columns(MatrixView{x.col(0), x.cols(), x.rows(), x.stride(), 1});
}

Vector subtract_outer(Columns& x, const Vector& left, const Vector& right) {
  Vector norms(x.rows());
  for (Index c = 0; c < x.cols(); ++c) {
    double* column = x.col(c);
    const double factor = right[c];
    for (Index i = 0, n = x.rows(); i < n; ++i) {
      column[i] -= left[i] * factor;
      norms[i] += column[i] * column[i];
    }
  }
  return norms;
}

Vector squared_norms(const Columns& x) {
  Vector norms(x.rows());
  for (Index c = 0; c < x.cols(); ++c) {
    const double* column = x.col(c);
    for (Index i = 0; i < x.rows(); ++i) norms[i] += column[i] * column[i];
  }
  return norms;
}

Vector times(const Columns& x, const Vector& v, Context& context) {
  Vector result(x.rows());
  for_each_band(x, 0.3, context, [&](Index, Index begin, Index count) {
    Segment(&result[begin], count).noalias() +=
        band_of(x, begin, count) * ConstSegment(v.data(), x.cols());
  });
  return result;
}

Columns times(const Columns& x, const Columns& right, Context& context) {
  Columns result(x.rows(), right.cols());
  constexpr int kWide = simd::kRegisters == 32 ? 7 : 4;
  std::vector<Index> depths(ceil_div(right.cols(), kWide));  // R is often triangular.
  for (Index c = 0; c < right.cols(); ++c) {
    Index depth = right.rows();
    while (depth > 0 && right(depth - 1, c) == 0) --depth;
    depths[c / kWide] = std::max(depths[c / kWide], depth);
  }
  for_each_band(x, 1 + 0.1 * right.cols(), context, [&](Index, Index begin, Index count) {
    for (Index row = begin; row < begin + count; row += 2 * simd::kLanes) {
      for (Index first = 0; first < right.cols(); first += kWide) {
        multiply_rows<kWide>(x, right, row, first, depths[first / kWide], result);
      }
    }
  });
  return result;
}

Vector transposed_times(const Columns& x, const Vector& v, Context& context) {
  Columns parts(x.cols(), parts_of(x), 0.0);
  for_each_band(x, 0.3, context, [&](Index part, Index begin, Index count) {
    Segment(parts.col(part), x.cols()).noalias() +=
        band_of(x, begin, count).transpose() * ConstSegment(&v[begin], count);
  });
  Vector result(x.cols());
  for (Index part = 0; part < parts.cols(); ++part) {
    for (Index c = 0; c < x.cols(); ++c) result[c] += parts(c, part);
  }
  return result;
}

Columns gram(const Columns& x, const Vector& weights, Context& context) {
  if constexpr (simd::kRegisters == 32) {
    if (x.cols() > 3) return tiled_gram<6, 4>(x, weights, context);
  }
  return tiled_gram<3, 3>(x, weights, context);
}

Vector quadratic_forms(const Columns& gram, const Columns& columns, Context& context) {
  const Columns rows = transposed(columns), half = times(rows, transposed(gram), context);
  Vector forms(rows.rows());
  for (Index c = 0; c < rows.cols(); ++c) {
    for (Index k = 0; k < rows.rows(); ++k) {
      forms[k] += rows(k, c) * (2 * half(k, c) - gram(c, c) * rows(k, c));
    }
  }
  for (double& form : forms) form = std::max(form, 0.0);
  return forms;
}

Columns whitening(const Columns& x, const Vector& weights, Context& context) {
  if (x.rows() < x.cols()) {  // Find a basis of the rows first, from their smaller Gram matrix.
    const Columns turned = transposed(x);
    const Columns span = times(turned, whitening(turned, Vector(x.cols(), 1), context), context);
    if (span.cols() == 0) return span;
    return times(span, whitening(times(x, span, context), weights, context), context);
  }
  const Index p = x.cols();
  const Columns scatter = gram(x, weights, context);
  const Cholesky factor(scatter, 0);
  if (factor.smallest_pivot() > kClearlyFullRank) return factor.inverse_transposed();
  // These axes lie in the span of the rows, so dependent columns share their effect.
  const auto [variances, axes] = stats::spectrum_of(scatter.view());
  const Index rank = variances.end() - std::upper_bound(variances.begin(), variances.end(),
                                                        kRankTolerance * variances.back());
  Columns basis(p, rank);
  for (Index k = 0; k < rank; ++k) {
    Segment(basis.col(k), p) =
        ConstSegment(axes.col(p - 1 - k), p) / std::sqrt(variances[p - 1 - k]);
  }
  return basis;
}

Vector leverages_of(const Columns& rows, const Cholesky& gram, Context& context) {
  Vector result = squared_norms(times(rows, gram.inverse_transposed(), context));
  const Vector norms = squared_norms(rows);
  for (Index i = 0; i < rows.rows(); ++i) {
    if (result[i] * gram.damping() > 1e-3 * norms[i]) result[i] = kInfinity;
  }
  return result;
}

}  // namespace itl::regression
