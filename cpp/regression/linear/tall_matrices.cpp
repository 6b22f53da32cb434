#include "regression/linear/tall_matrices.hpp"

#include "infra/eigen.hpp"

namespace itl::regression::linear {
namespace {

using Segment = Eigen::Map<Eigen::VectorXd>;
using ConstSegment = Eigen::Map<const Eigen::VectorXd>;

constexpr Index kBand = 512, kMostParts = 8;
// A fit makes dozens of short passes. While a BLAS library's idle threads still spin, as they do
// after most other estimators, each pass that is shared can wait milliseconds for a core.
constexpr double kLeastSharedCycles = 3.5e6;

Eigen::Map<Eigen::MatrixXd, 0, Eigen::OuterStride<>> band_of(const Columns& x, Index begin,
                                                             Index count) {
  return {const_cast<double*>(x.col(0)) + begin, count, x.cols(), Eigen::OuterStride<>(x.stride())};
}

// Adds one band's weighted products to the lower half, a tile of kHigh × kWide at a time. The
// weights are 0 from `count` to the end of a vector. Eigen's product must first copy and pack the
// band, and takes 5 times as long with 6 columns, 1.6 times with 21, and 1.15 times with 200.
template <int kHigh, int kWide>
void add_products(const Columns& x, Index begin, Index count, const double* weights,
                  Columns& sums) {
  using simd::kLanes, simd::load, simd::Vec;
  const Index p = x.cols(), steps = ceil_div(count, kLanes);
  const auto column = [&](Index c) { return x.col(std::min(c, p - 1)) + begin; };
  Vec left[kBand / kLanes][kHigh];
  for (Index a = 0; a < p; a += kHigh) {
    for (int r = 0; r < kHigh; ++r) {
      for (Index i = 0; i < steps; ++i) {
        left[i][r] = load(weights + i * kLanes) * load(column(a + r) + i * kLanes);
      }
    }
    for (Index b = 0; b < std::min(a + kHigh, p); b += kWide) {
      const double* right[kWide];
      for (int c = 0; c < kWide; ++c) right[c] = column(b + c);
      Vec products[kHigh][kWide] = {};
      for (Index i = 0; i < steps; ++i) {
        // Adding 0 keeps a value in a register. GCC would load it again for every product.
        Vec values[kWide];
        for (int c = 0; c < kWide; ++c) values[c] = load(right[c] + i * kLanes) + 0.0;
        for (int r = 0; r < kHigh; ++r) {
          const Vec weighted = left[i][r] + 0.0;
          for (int c = 0; c < kWide; ++c) products[r][c] += weighted * values[c];
        }
      }
#pragma GCC unroll 32
      for (int k = 0; k < kHigh * kWide; ++k) {
        const Index row = a + k % kHigh, col = b + k / kHigh;
        if (col <= row && row < p) sums(row, col) += simd::sum(products[k % kHigh][k / kHigh]);
      }
    }
  }
}

}  // namespace

Index parts_of(const Columns& x) {
  return std::clamp<Index>(x.rows() / (2 * kBand), 1, kMostParts);
}

void for_each_band(const Columns& x, double cycles_per_cell, Context& context,
                   const std::function<void(Index, Index, Index)>& body) {
  const Index n = x.rows(), parts = parts_of(x);
  const double cycles = cycles_per_cell * n * x.cols();
  context.parallel_for(parts, cycles < kLeastSharedCycles ? 0 : cycles, [&](Index part, int) {
    const Index first = round_up(n * part / parts, kMaxLanes);
    const Index end = std::min(n, round_up(n * (part + 1) / parts, kMaxLanes));
    for (Index begin = first; begin < end; begin += kBand) {
      if (begin > first) context.checkpoint();
      body(part, begin, std::min(kBand, end - begin));
    }
  });
}

Columns transposed(const Columns& x) {
  return Columns(MatrixView{x.col(0), x.cols(), x.rows(), x.stride(), 1});
}

Vector squared_norms(const Columns& x) {
  // Aligned, or the rounding would depend on where Eigen's vector loop starts.
  Columns norms(x.rows(), 1, 0.0);
  for (Index c = 0; c < x.cols(); ++c) {
    Segment(norms.col(0), x.rows()) += ConstSegment(x.col(c), x.rows()).cwiseAbs2();
  }
  return Vector(norms.col(0), norms.col(0) + x.rows());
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
  if (right.cols() == 0) return result;
  for_each_band(x, 1 + 0.1 * right.cols(), context, [&](Index, Index begin, Index count) {
    band_of(result, begin, count).noalias() =
        band_of(x, begin, count) * band_of(right, 0, right.rows());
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
  const Index p = x.cols();
  const auto add = p <= 3 || simd::kRegisters < 32 ? add_products<3, 3> : add_products<6, 4>;
  std::vector<Columns> parts(parts_of(x), Columns(p, p, 0.0));
  for_each_band(x, 0.3 + 0.05 * p, context, [&](Index part, Index begin, Index count) {
    double padded[kBand + kMaxLanes];
    std::fill_n(std::copy_n(&weights[begin], count, padded), kMaxLanes, 0.0);
    add(x, begin, count, padded, parts[part]);
  });
  for (Index part = 1; part < length(parts); ++part) {
    band_of(parts[0], 0, p) += band_of(parts[part], 0, p);
  }
  return std::move(parts[0]);
}

}  // namespace itl::regression::linear
