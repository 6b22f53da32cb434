// A column, prepared once for every pair that it is in.
#pragma once

#include <array>

#include "infra/buffer.hpp"
#include "measures/dependence/ranks.hpp"

namespace itl::measures {

// The rows, sorted into numbered cells.
struct Binning {
  Buffer<std::uint32_t> cells;  // Each row's.
  std::vector<Rank> below;      // The rows in the cells before each.

  Rank rows_before(std::uint32_t cell) const {
    return below[std::min<std::size_t>(cell, below.size() - 1)];
  }
};

struct Axis {
  static constexpr double kScoreUnit = 0x1p-16;

  Axis() = default;
  // No rank is missing, though some may be unused. `normal` is for as many rows.
  Axis(const RankedColumn& column, const NormalScores& normal);

  Index rows = 0;
  bool is_discrete = false, is_tied = false;
  int bits = 0;        // Of a cell's number.
  double entropy = 0;  // Of the distinct values' shares.
  // The finest cells of nested halvings of the ranks, which start a third of the way off centre.
  // One side counts from below and one from above, so that reversing the column changes nothing.
  // Equal values share a cell. Empty for a discrete column.
  std::array<Binning, 2> sides;
  // A cell for each value. Empty for an ordered column, unless its values repeat enough to be
  // codes.
  Binning levels;
  Buffer<std::int32_t> scores;  // Normal scores, as whole numbers so that their sums are exact.
};

}  // namespace itl::measures
