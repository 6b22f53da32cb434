#include "engine/width.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace itl::engine {

double Width::log_volume() const {
  double total = dims * kLogSqrt2Pi;
  for (Index a = 0; a < dims; ++a) total += std::log(diagonal(a));
  return total;
}

std::vector<double> Width::per_axis() const {
  if (shape == Shape::kDiagonal) return values;
  return std::vector<double>(dims, shape == Shape::kScalar ? values[0] : 1.0);
}

Columns whiten(const Columns& points, const Width& width, const std::vector<double>& centre) {
  constexpr Index kBand = 128;  // Rows solved at a time, to stay in cache.
  const Index dims = width.dims;
  Columns result(points.rows(), dims);
  Index overflows = 0;
  for (Index begin = 0; begin < points.rows(); begin += kBand) {
    const Index count = std::min(kBand, points.rows() - begin);
    for (Index a = 0; a < dims; ++a) {
      double* out = result.col(a) + begin;
      const double* in = points.col(a) + begin;
      const double origin = centre[a], diagonal = width.diagonal(a);
      for (Index i = 0; i < count; ++i) out[i] = in[i] - origin;
      for (Index b = 0; b < a; ++b) {
        const double* solved = result.col(b) + begin;
        const double entry = width.values[a * dims + b];
        for (Index i = 0; i < count; ++i) out[i] -= entry * solved[i];
      }
      for (Index i = 0; i < count; ++i) {
        out[i] /= diagonal;
        overflows += !(std::abs(out[i]) < kInfinity);
      }
    }
  }
  if (overflows) throw std::invalid_argument("the data span more bandwidths than float64 can hold");
  return result;
}

}  // namespace itl::engine
