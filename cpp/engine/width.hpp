// A kernel's width, and the change of coordinates that makes a full matrix a unit one.
#pragma once

#include <vector>

#include "infra/buffer.hpp"

namespace itl::engine {

enum class Shape { kScalar, kDiagonal, kFull };

struct Width {
  Shape shape = Shape::kScalar;
  Index dims = 1;
  // One value, one per axis, or a row-major lower triangular matrix with a positive diagonal.
  std::vector<double> values;

  Index diagonal_index(Index axis) const {
    return shape == Shape::kScalar ? 0 : shape == Shape::kDiagonal ? axis : axis * (dims + 1);
  }
  double diagonal(Index axis) const { return values[diagonal_index(axis)]; }
  double log_volume() const;  // The logarithm of the integral of exp(-|A⁻¹ x|² / 2).
  // The engine's widths, for points that went through `whiten` if the shape is full.
  std::vector<double> per_axis() const;
};

// The rows A⁻¹ (x - centre), for a full width A.
Columns whiten(const Columns& points, const Width& width, const std::vector<double>& centre);

}  // namespace itl::engine
