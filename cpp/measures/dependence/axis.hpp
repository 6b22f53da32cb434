// A column, prepared once for every pair that it is in.
#pragma once

#include <array>

#include "infra/buffer.hpp"
#include "measures/dependence/ranks.hpp"

namespace itl::measures {

// Nested halvings of the ranks, offset by a third so that no cut recurs at a finer depth.
struct Halvings {
  Buffer<std::uint32_t> cells;  // Each row's finest cell. For a discrete column, its level.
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
  // From below and from above, so that reversing the column changes nothing. Equal values share a
  // cell. A discrete column has only the first.
  std::array<Halvings, 2> sides;
  Buffer<std::int32_t> scores;  // Normal scores, as whole numbers so that their sums are exact.
};

}  // namespace itl::measures
