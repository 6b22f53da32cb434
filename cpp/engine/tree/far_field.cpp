#include "engine/tree/far_field.hpp"

#include <cmath>

namespace itl::engine {
namespace {

using chebyshev::kChunk;
using simd::kLanes;
using simd::Vec;

constexpr Index kOrder = chebyshev::order(FarField::kMostDims);

struct Interpolation {
  double nodes[kOrder];
  double transposed[kOrder * kOrder];

  Interpolation() {
    const std::vector<double> matrix = chebyshev::coefficients_from_values(kOrder);
    for (Index i = 0; i < kOrder; ++i) {
      nodes[i] = chebyshev::node(i, kOrder);
      for (Index k = 0; k < kOrder; ++k) transposed[i * kOrder + k] = matrix[k * kOrder + i];
    }
  }
};
const Interpolation kInterpolation;

// The largest product c of the radii on one axis. Interpolating exp(u v) errs by 1e-13 (c / 2)^16,
// against a value as small as exp(-c); and rounding errors grow by exp(2c) on each axis.
double largest_product(double rtol, Index dims) {
  const double by_truncation = 2 * std::pow(rtol / 8 / (1e-13 * std::exp(2.5)), 1.0 / kOrder);
  const double by_rounding = std::log(rtol / 5e-14) / (2 * dims);
  return std::min({2.5, by_truncation, by_rounding});
}

}  // namespace

FarField::FarField(const Query& query, double rtol)
    : dims_(length(query.widths)),
      widths_(query.widths),
      largest_product_(largest_product(rtol, dims_)),
      monomials_(chebyshev::monomials_of(query.terms, dims_)),
      chunk_(dims_),
      terms_(length(query.terms)),
      tensor_size_(chebyshev::tensor_size(dims_)),
      tensors_(terms_ * tensor_size_),
      at_nodes_(tensors_.size()),
      values_(kBatch, terms_),
      exponents_(kBatch + kMaxLanes, 0.0) {}

FarField::Fit FarField::fit(const Extent& targets, const Extent& sources) const {
  const bool has_powers = terms_ > 1;
  Fit result;
  double worst = 1;
  for (Index a = 0; a < dims_; ++a) {
    const double near = targets.radius(a) / widths_[a], far = sources.radius(a) / widths_[a];
    const double distance = std::abs(targets.centre(a) - sources.centre(a)) / widths_[a];
    result.depth += 2 * far * std::max(distance - near, 0.0) + far * far / 2;
    // Powers of z use up some of the order, and must not vary too widely over the targets.
    double excess = near * far / largest_product_ * (has_powers ? 2 : 1);
    const double spread = has_powers ? near / std::max(2.0, distance / 2) : 0;
    excess = std::max(excess, spread);
    if (excess <= worst && distance < 1e100) continue;
    worst = excess;
    result.is_accurate = false;
    result.worst_axis = a;
    result.targets_too_wide = spread > 1;
  }
  return result;
}

void FarField::expand(const Extent& targets, const Extent& sources, const Columns& points,
                      Index begin, Index end, const double* log_weights, const double* signs,
                      Context& context) {
  targets_ = targets;
  sources_ = sources;
  double spread = 0;
  for (Index a = 0; a < dims_; ++a) {
    distance_[a] = (targets.centre(a) - sources.centre(a)) / widths_[a];
    radius_[a] = targets.radius(a) / widths_[a];
    spread += radius_[a] * sources.radius(a) / widths_[a];
  }
  // log2 of |weight| exp(D·v - |v|² / 2) for a vector of sources; leaves v in the chunk.
  const auto exponent_at = [&](Index j, Index slot) {
    const simd::Mask inside = simd::first_lanes(end - j);
    Vec exponent = log_weights ? simd::load(log_weights + j) : Vec{};
    for (Index a = 0; a < dims_; ++a) {
      const Vec offset = simd::load(points.col(a) + j) - sources.centre(a);
      const Vec v = inside ? offset * (1 / widths_[a]) : Vec{};
      simd::store(chunk_.coordinates(a) + slot, v);
      exponent += v * (distance_[a] - 0.5 * v) * kLog2E;
    }
    return inside ? exponent : simd::broadcast(-kInfinity);
  };
  Vec top = simd::broadcast(-kInfinity);
  for (Index j = begin; j < end; j += kLanes) top = simd::max(top, exponent_at(j, 0));
  unit_ = simd::largest(top) - spread * kLog2E;

  std::fill(at_nodes_.begin(), at_nodes_.end(), 0.0);
  for (Index first = begin; first < end; first += kChunk) {
    if ((first - begin) % (1024 * kChunk) == kChunk) context.checkpoint();
    const Index count = std::min(kChunk, end - first);
    double weights[kChunk];
    for (Index j = 0; j < count; j += kLanes) {
      const Vec magnitude = simd::exp2(exponent_at(first + j, j) - unit_);
      simd::store(weights + j, signs ? magnitude * simd::load(signs + first + j) : magnitude);
    }
    add_at_nodes(weights, count);
  }

  for (Index a = 0; a < dims_; ++a) {
    std::fill(tensors_.begin(), tensors_.end(), 0.0);
    for (Index start = 0; start < length(tensors_); start += tensor_size_) {
      chebyshev::add_along_axis(dims_, a, kInterpolation.transposed, &at_nodes_[start],
                                &tensors_[start]);
    }
    if (a + 1 < dims_) std::swap(tensors_, at_nodes_);
  }
}

void FarField::add_at_nodes(const double* weights, Index count) {
  std::array<int, 3> filled{-1, -1, -1};
  for (const chebyshev::Monomial& monomial : monomials_) {
    for (Index a = 0; a < dims_; ++a) {
      const int power = monomial.powers[a];
      if (std::exchange(filled[a], power) == power) continue;
      for (Index k = 0; k < kOrder; ++k) {
        const double u = radius_[a] * kInterpolation.nodes[k];
        for (Index j = 0; j < count; j += kLanes) {
          const Vec v = simd::load(chunk_.coordinates(a) + j);
          Vec value = simd::exp2(v * (u * kLog2E));
          for (int m = 0; m < power; ++m) value *= distance_[a] + u - v;
          simd::store(chunk_.basis(a) + k * kChunk + j, value);
        }
      }
    }
    chunk_.add_outer_products(weights, count, &at_nodes_[monomial.term * tensor_size_]);
  }
}

void FarField::set_target(Index i, const double* point) {
  double exponent = unit_;
  for (Index a = 0; a < dims_; ++a) {
    const double radius = targets_.radius(a), z = (point[a] - sources_.centre(a)) / widths_[a];
    chunk_.coordinates(a)[i] = radius > 0 ? (point[a] - targets_.centre(a)) / radius : 0;
    exponent -= 0.5 * kLog2E * z * z;
  }
  exponents_[i] = std::max(exponent, std::numeric_limits<double>::lowest());
}

RowBlock FarField::evaluate(Index count) {
  chunk_.evaluate(tensors_.data(), terms_, count, values_.col(0), values_.stride());
  return {count, 0, nullptr, 0, values_.col(0), values_.stride(), exponents_.data()};
}

}  // namespace itl::engine
