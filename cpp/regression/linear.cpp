#include "regression/linear.hpp"

#include <cmath>

#include "infra/eigen.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

namespace itl::regression {
namespace {

using Matrix = Eigen::MatrixXd;
using Block = Eigen::Map<Matrix, 0, Eigen::OuterStride<>>;
using ConstBlock = Eigen::Map<const Matrix, 0, Eigen::OuterStride<>>;
using Segment = Eigen::Map<Eigen::VectorXd>;
using ConstSegment = Eigen::Map<const Eigen::VectorXd>;

constexpr Index kBand = 512, kMostParts = 8;
// Relative to the largest, a Gram matrix's eigenvalues below this are rounding errors.
constexpr double kRankTolerance = 1e-13;
constexpr double kDamping = 1e-14;

ConstBlock band_of(const Columns& x, Index begin, Index count) {
  return {x.col(0) + begin, count, x.cols(), Eigen::OuterStride<>(x.stride())};
}
Block band_of(Columns& x, Index begin, Index count) {
  return {x.col(0) + begin, count, x.cols(), Eigen::OuterStride<>(x.stride())};
}
template <class AnyColumns>
auto whole(AnyColumns& x) {
  return band_of(x, 0, x.rows());
}

Index parts_of(const Columns& x) { return std::min(ceil_div(x.rows(), kBand), kMostParts); }

// Calls body(part, begin, count) for bands of rows; those of one part come in order.
template <class Body>
void for_each_band(const Columns& x, double cycles_per_cell, Context& context, Body body) {
  const Index n = x.rows(), parts = parts_of(x);
  context.parallel_for(parts, cycles_per_cell * n * x.cols(), [&](Index part, int) {
    const Index first = round_up(n * part / parts, kMaxLanes);
    const Index end = std::min(n, round_up(n * (part + 1) / parts, kMaxLanes));
    for (Index begin = first; begin < end; begin += kBand) {
      if (begin > first) context.checkpoint();
      body(part, begin, std::min(kBand, end - begin));
    }
  });
}

// Adds one band's weighted products of the columns from `a` and from `b` to the lower half.
template <int kHigh, int kWide>
void add_products(const Columns& x, Index begin, Index count, const double* weights, Index a,
                  Index b, Columns& sums) {
  const auto column = [&](Index c) { return x.col(std::min(c, x.cols() - 1)) + begin; };
  const double *left[kHigh], *right[kWide];
  for (int r = 0; r < kHigh; ++r) left[r] = column(a + r);
  for (int c = 0; c < kWide; ++c) right[c] = column(b + c);
  simd::Vec products[kHigh][kWide] = {};
  for (Index i = 0; i < count; i += simd::kLanes) {
    for (int c = 0; c < kWide; ++c) {
      const simd::Vec weighted = simd::load(weights + i) * simd::load(right[c] + i);
      for (int r = 0; r < kHigh; ++r) products[r][c] += simd::load(left[r] + i) * weighted;
    }
  }
#pragma GCC unroll 32
  for (int k = 0; k < kHigh * kWide; ++k) {
    const Index row = a + k % kHigh, col = b + k / kHigh;
    if (col <= row && row < x.cols()) sums(row, col) += simd::sum(products[k % kHigh][k / kHigh]);
  }
}

// The eigenvectors of the eigenvalues that are not rounding errors, each over its eigenvalue to
// the given power.
Columns scaled_eigenvectors(const Columns& lower_half, double power) {
  const Eigen::SelfAdjointEigenSolver<Matrix> solver{Matrix(whole(lower_half))};
  const auto& values = solver.eigenvalues();
  const Index size = values.size();
  Index rank = 0;
  while (rank < size && values[size - 1 - rank] > kRankTolerance * values[size - 1]) ++rank;
  Columns result(size, rank);
  for (Index c = 0; c < rank; ++c) {
    const double scale = std::pow(values[size - 1 - c], -power);
    for (Index i = 0; i < size; ++i) result(i, c) = solver.eigenvectors()(i, size - 1 - c) * scale;
  }
  return result;
}

}  // namespace

double dot(const Vector& a, const Vector& b) {
  return ConstSegment(a.data(), length(a)).dot(ConstSegment(b.data(), length(b)));
}

double total(const Vector& values) { return ConstSegment(values.data(), length(values)).sum(); }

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
  for_each_band(x, 1 + 0.1 * right.cols(), context, [&](Index, Index begin, Index count) {
    band_of(result, begin, count).noalias() = band_of(x, begin, count) * whole(right);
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

// Eigen's product packs its operands first, which for 20 columns costs more than multiplying.
Columns gram(const Columns& x, const Vector& weights, Context& context) {
  constexpr int kHigh = simd::kRegisters == 32 ? 6 : 3, kWide = 3;
  const Index p = x.cols();
  std::vector<Columns> parts(std::max<Index>(parts_of(x), 1), Columns(p, p, 0.0));
  for_each_band(x, 0.3 + 0.05 * p, context, [&](Index part, Index begin, Index count) {
    alignas(64) double padded[kBand + kMaxLanes];
    std::fill_n(std::copy_n(&weights[begin], count, padded), kMaxLanes, 0.0);
    for (Index a = 0; a < p; a += kHigh) {
      for (Index b = 0; b < std::min(a + kHigh, p); b += kWide) {
        add_products<kHigh, kWide>(x, begin, count, padded, a, b, parts[part]);
      }
    }
  });
  for (Index part = 1; part < length(parts); ++part) whole(parts[0]) += whole(parts[part]);
  return std::move(parts[0]);
}

Columns whitening(const Columns& x, const Vector& weights, Context& context) {
  if (x.rows() >= x.cols()) return scaled_eigenvectors(gram(x, weights, context), 0.5);
  // With fewer rows than columns, the rows' own Gram matrix is the smaller one.
  Columns turned(x.cols(), x.rows());
  for (Index i = 0; i < x.rows(); ++i) {
    for (Index c = 0; c < x.cols(); ++c) turned(c, i) = std::sqrt(weights[i]) * x(i, c);
  }
  return times(turned, scaled_eigenvectors(gram(turned, Vector(x.cols(), 1), context), 1), context);
}

Cholesky::Cholesky(const Columns& lower_half)
    : damping_(kDamping * whole(lower_half).diagonal().cwiseAbs().maxCoeff() + 1e-200) {
  for (;; damping_ *= 1e4, definite_ = false) {
    factor_ = lower_half;
    Eigen::Ref<Matrix> matrix = whole(factor_);
    matrix.diagonal().array() += damping_;
    if (Eigen::LLT<Eigen::Ref<Matrix>>(matrix).info() == Eigen::Success) return;
  }
}

Vector Cholesky::solve(Vector right) const {
  Segment values(right.data(), length(right));
  whole(factor_).triangularView<Eigen::Lower>().solveInPlace(values);
  whole(factor_).transpose().triangularView<Eigen::Upper>().solveInPlace(values);
  return right;
}

Vector Cholesky::leverages(const Columns& rows, Context& context) const {
  Columns solved = rows;
  for_each_band(rows, 1 + 0.1 * rows.cols(), context, [&](Index, Index begin, Index count) {
    whole(factor_).transpose().triangularView<Eigen::Upper>().solveInPlace<Eigen::OnTheRight>(
        band_of(solved, begin, count));
  });
  Vector result = squared_norms(solved);
  const Vector norms = squared_norms(rows);
  for (Index i = 0; i < rows.rows(); ++i) {
    if (result[i] * damping_ > 1e-3 * norms[i]) result[i] = kInfinity;
  }
  return result;
}

}  // namespace itl::regression
