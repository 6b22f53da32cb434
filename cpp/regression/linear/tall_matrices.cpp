#include "regression/linear/tall_matrices.hpp"

#include <cmath>
#include <cstring>

#include "infra/eigen.hpp"
#include "infra/simd_single.hpp"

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

double sum_of_lanes(simd::Vec values) { return simd::sum(values); }

double sum_of_lanes(simd::Singles values) {
  using Half = float __attribute__((vector_size(sizeof(values) / 2)));
  Half halves[2];
  std::memcpy(halves, &values, sizeof(values));
  return simd::sum(__builtin_convertvector(halves[0] + halves[1], simd::Vec));
}

// Adds one band's weighted products to the lower half. Its columns are `stride` apart, and the
// weights are 0 from `count` to the end of a vector.
template <int kHigh, int kWide, class Real>
void add_products(const Real* band, Index stride, const Real* weights, Index count, Columns& sums) {
  using Lanes = decltype(simd::load(band));
  constexpr Index kStep = sizeof(Lanes) / sizeof(Real);
  const Index p = sums.cols(), steps = ceil_div(count, kStep);
  const auto column = [&](Index c) { return band + std::min(c, p - 1) * stride; };
  Lanes left[kBand / kStep][kHigh];
  for (Index a = 0; a < p; a += kHigh) {
    for (int r = 0; r < kHigh; ++r) {
      for (Index i = 0; i < steps; ++i) {
        left[i][r] = simd::load(weights + i * kStep) * simd::load(column(a + r) + i * kStep);
      }
    }
    for (Index b = 0; b < std::min(a + kHigh, p); b += kWide) {
      const Real* right[kWide];
      for (int c = 0; c < kWide; ++c) right[c] = column(b + c);
      Lanes products[kHigh][kWide] = {};
      for (Index i = 0; i < steps; ++i) {
        // Adding 0 keeps a value in a register. GCC would load it again for every product.
        Lanes values[kWide];
        for (int c = 0; c < kWide; ++c) values[c] = simd::load(right[c] + i * kStep) + Real{};
        for (int r = 0; r < kHigh; ++r) {
          const Lanes weighted = left[i][r] + Real{};
          for (int c = 0; c < kWide; ++c) products[r][c] += weighted * values[c];
        }
      }
#pragma GCC unroll 32
      for (int k = 0; k < kHigh * kWide; ++k) {
        const Index row = a + k % kHigh, col = b + k / kHigh;
        if (col <= row && row < p) sums(row, col) += sum_of_lanes(products[k % kHigh][k / kHigh]);
      }
    }
  }
}

constexpr int kTileHigh = simd::kRegisters == 32 ? 6 : 3,
              kTileWide = simd::kRegisters == 32 ? 4 : 3;

// The total of what add_band(begin, count, sums) adds for each band.
template <class AddBand>
Columns sum_over_bands(const Columns& x, double cycles_per_cell, Context& context,
                       AddBand add_band) {
  const Index p = x.cols();
  std::vector<Columns> parts;
  const bool is_shared = worth_sharing(cycles_per_cell * x.rows() * p) > 0;
  while (length(parts) < (is_shared ? parts_of(x) : 1)) parts.emplace_back(p, p, 0.0);
  for_each_band(x, cycles_per_cell, context, [&](Index part, Index begin, Index count) {
    add_band(begin, count, parts[is_shared ? part : 0]);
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
  const auto add =
      x.cols() <= 3 ? add_products<3, 3, double> : add_products<kTileHigh, kTileWide, double>;
  return sum_over_bands(x, 0.3 + 0.05 * x.cols(), context,
                        [&](Index begin, Index count, Columns& sums) {
                          double padded[kBand + kMaxLanes];
                          std::fill_n(std::copy_n(&weights[begin], count, padded), kMaxLanes, 0.0);
                          add(x.col(0) + begin, x.stride(), padded, count, sums);
                        });
}

Columns rough_gram(const Columns& x, const Vector& weights, Context& context) {
  constexpr Index kPadding = 2 * kMaxLanes, kStride = kBand + kPadding;
  const Index p = x.cols();
  const double unit = std::max(largest_magnitude(weights), 1e-300);
  Columns result =
      sum_over_bands(x, 0.6 + 0.025 * p, context, [&](Index begin, Index count, Columns& sums) {
        Buffer<float> band(kStride * (p + 1));
        for (Index c = 0; c < p; ++c) {
          std::fill_n(std::copy_n(x.col(c) + begin, count, &band[c * kStride]), kPadding, 0.0f);
        }
        float* shares = &band[p * kStride];
        for (Index i = 0; i < count + kPadding; ++i) {
          const double share = i < count ? weights[begin + i] / unit : 0;
          shares[i] = std::abs(share) > 1e-15 ? share : 0;  // Subnormal products are slow.
        }
        add_products<kTileHigh, kTileWide>(band.data(), kStride, shares, count, sums);
      });
  for (Index c = 0; c < p; ++c) Segment(result.col(c), p) *= unit;
  return result;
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

namespace {

// The principal axes whose variance is over `least`, from the widest down, each over its deviation.
Columns scaled_axes(const stats::Spectrum& spectrum, double least) {
  const auto& [variances, axes] = spectrum;
  const Index p = length(variances);
  const Index rank = variances.end() - std::upper_bound(variances.begin(), variances.end(), least);
  Columns basis(p, rank);
  for (Index k = 0; k < rank; ++k) {
    Segment(basis.col(k), p) =
        ConstSegment(axes.col(p - 1 - k), p) / std::sqrt(variances[p - 1 - k]);
  }
  return basis;
}

// A Gram matrix resolves only half of float64's digits. So the rows are measured again along the
// `axes` that `basis` left out, and it gains those on which they vary by more than `noise`.
Columns with_faint_axes(const Columns& x, const Vector& weights, const Columns& basis,
                        const Columns& axes, double noise, Context& context) {
  const Index p = x.cols(), rank = basis.cols();
  Columns rest(p, p - rank);
  for (Index k = 0; k < rest.cols(); ++k) std::copy_n(axes.col(k), p, rest.col(k));
  const Columns along = times(x, rest, context);
  if (dot(squared_norms(along), weights) <= noise * noise) return basis;
  // Rounding has left a trace of the wider axes in these.
  for (Index k = 0; k < rest.cols(); ++k) {
    const Vector weighted = product(Vector(along.col(k), along.col(k) + x.rows()), weights);
    const Vector shares = transposed_times(basis, transposed_times(x, weighted, context), context);
    Segment(rest.col(k), p) -= ConstSegment(times(basis, shares, context).data(), p);
  }
  const auto spectrum = stats::spectrum_of(gram(times(x, rest, context), weights, context).view());
  const Columns found =
      scaled_axes(spectrum, std::max(noise * noise, kRankTolerance * spectrum.values.back()));
  if (found.cols() == 0) return basis;
  const Columns added = times(rest, found, context);
  Columns both(p, rank + added.cols());
  for (Index k = 0; k < both.cols(); ++k) {
    std::copy_n(k < rank ? basis.col(k) : added.col(k - rank), p, both.col(k));
  }
  return both;
}

}  // namespace

Columns whitening(const Columns& x, const Vector& weights, Context& context, double faint,
                  double noise) {
  if (x.rows() < x.cols()) {  // Find a basis of the rows first, from their smaller Gram matrix.
    const Columns turned = transposed(x);
    const Columns span = times(turned, whitening(turned, Vector(x.cols(), 1), context), context);
    if (span.cols() == 0) return span;
    return times(span, whitening(times(x, span, context), weights, context), context);
  }
  const Index p = x.cols();
  const Columns scatter = gram(x, weights, context);
  const Cholesky factor(scatter, 0);
  if (factor.smallest_pivot() > std::max(kClearlyFullRank, p * faint * faint)) {
    return factor.inverse_transposed();
  }
  // These axes lie in the span of the rows, so dependent columns share their effect.
  const stats::Spectrum spectrum = stats::spectrum_of(scatter.view());
  const double least = kRankTolerance * spectrum.values.back();
  Columns basis = scaled_axes(spectrum, least);
  if (basis.cols() == 0 || basis.cols() == p || noise * noise >= least) return basis;
  return with_faint_axes(x, weights, basis, spectrum.vectors, noise, context);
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
