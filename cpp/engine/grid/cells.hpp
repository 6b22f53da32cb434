// Points grouped by the cells of a regular grid. Only occupied cells exist.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "infra/buffer.hpp"
#include "infra/parallel.hpp"

namespace itl::engine {

inline constexpr Index kMostGridDims = 3;

// floor(x / side) on each axis; 0 on unused ones.
using CellKey = std::array<std::int64_t, kMostGridDims>;

struct Cell {
  CellKey key;
  Index begin, end;  // Positions in Cells::points().

  Index size() const { return end - begin; }
};

class Cells {
 public:
  // Keys are held within this. Further out, float64 cannot place a point within its cell.
  static constexpr std::int64_t kOutermost = std::int64_t{1} << 44;

  // `sorted` says that the points are one ascending column, which is then used in place.
  Cells(const Columns& points, bool sorted, std::vector<double> sides, Context& context);

  // In the order of their keys. A crowded cell comes as several with one key, to share the work.
  const std::vector<Cell>& list() const { return list_; }
  const Columns& points() const { return order_.empty() ? *original_ : reordered_; }
  // The original row at each position; empty if the points kept their order.
  const Buffer<Index>& order() const { return order_; }
  Index row(Index position) const { return order_.empty() ? position : order_[position]; }

  // Writes the coordinates in [-1, 1] of `count` of the cell's points from `first` on, and zeros to
  // the end of the vector.
  void localise(const Cell& cell, Index axis, Index first, Index count, double* out) const;

 private:
  std::int64_t key_of(double x, Index axis) const;
  void cut_sorted();
  template <int D>
  void gather_by_key(Context& context);
  void append(const CellKey& key, Index begin, Index end);

  const Columns* original_;
  std::vector<double> sides_, inverse_sides_;
  std::vector<Cell> list_;
  Columns reordered_;
  Buffer<Index> order_;
};

}  // namespace itl::engine
