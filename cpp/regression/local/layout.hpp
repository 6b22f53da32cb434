// How a table's columns become the engine's axes.
//
// Levels lie at a distance of 1 from each other, so a width h gives the other levels a weight of
// exp(-1 / 2h²). A flag takes one axis, and a column with more levels takes one for each.
#pragma once

#include <vector>

#include "infra/buffer.hpp"
#include "infra/vectors.hpp"

namespace itl::regression::local {

class Layout {
 public:
  // Where a level lies on its own axis: the root of a half.
  static constexpr double kLevelPlace = 0.70710678118654752;

  // `levels` is each column's number of levels, or 0 for a column of numbers.
  Layout(std::vector<Index> levels, int degree);

  Index columns() const { return length(levels_); }
  Index axes() const { return length(column_of_); }
  Index column_of(Index axis) const { return column_of_[axis]; }
  const std::vector<Index>& levels() const { return levels_; }
  bool is_numeric(Index column) const { return levels_[column] == 0; }
  bool is_curve() const { return columns() == 1 && is_numeric(0); }
  // The axes along which a local fit has a slope: those of numbers and flags, at degree 1.
  const std::vector<Index>& slopes() const { return slopes_; }

  // Levels come as codes from 0 on. A negative code is equally far from every level.
  Columns places_of(const MatrixView& table) const;
  Vector per_axis(const Vector& per_column) const;

 private:
  std::vector<Index> levels_, column_of_, slopes_;
};

}  // namespace itl::regression::local
