// Cuts the plane of two columns' ranks into ever smaller cells, and adds up what the cuts gain.
#pragma once

#include <utility>

#include "infra/parallel.hpp"
#include "measures/dependence/axis.hpp"
#include "measures/dependence/gains.hpp"

namespace itl::measures {

// The cuts of cells whose size is from 2^k to 2^(k + 1) - 1, as a mean over the partitions. A cell
// of N rows in a strip of A has the size min(N, 2 (A - N)).
struct Octave {
  double gain = 0;      // In nats, times the rows.
  double exposure = 0;  // The cells' sizes, less one each. A cut's gain is proportional to that.
  double noise = 0;     // Proportional to the gain's variance, if the columns are independent.
};

// One partition for each side of each ordered axis, in which both axes are cut first in turn. The
// levels of an axis that goes by level are cells from the start. It keeps its storage from pair to
// pair.
class Partition {
 public:
  static constexpr int kOctaves = 30;

  explicit Partition(Index most_rows) : gains_(most_rows) {}

  // Begins with the cells of the size `least` or more. `x` is ordered; `y` may go by its levels.
  void cut(const Axis& x, const Axis& y, bool by_level, Rank least, Context& context);
  // Goes on to smaller cells.
  void cut_further(Rank least);

  Octave octave(int k) const;  // From 1. It is complete once all cells of its size are cut.
  double uncut_rows() const;   // The sizes of the cells that were too small.
  const Gains& gains() const { return gains_; }

 private:
  struct Point {
    std::uint32_t x, y;
  };
  struct Cell {
    Rank begin, end;    // Among the points.
    int bits;           // It spans 2^bits finest cells of each ordered axis.
    std::uint32_t key;  // Its place in `starts`, at its own depth.
    Rank size = 0;
  };
  struct Tree {
    const Binning *x, *y;  // No `y` if that axis goes by level.
    Buffer<Point> points;  // In the order of the cells at `bits_sorted_`.
    Buffer<Rank> starts;
    Buffer<Cell> waiting;  // Too small so far.
    Index waiting_count;
  };
  struct Totals {
    Gain gain, exposure, noise;
  };

  void sort_points(Tree& tree, const Binning& y, Index roots);
  void visit(Tree& tree, Cell cell, Rank x_strip, Rank y_strip);
  void divide_or_keep(Tree& tree, const Cell& cell);
  void divide(Tree& tree, const Cell& cell);
  void record(Rank low, Rank high, Rank low_part, Rank high_part);

  Gains gains_;
  std::array<Tree, 4> trees_;
  Buffer<std::uint32_t> keys_;
  Buffer<Cell> due_;
  std::array<Totals, kOctaves> totals_;
  Context* context_ = nullptr;
  Index uncut_ = 0;
  Rank least_ = 0;
  bool x_is_tied_ = false, y_is_tied_ = false;
  int tree_count_ = 0, bits_ = 0, bits_sorted_ = 0;
};

}  // namespace itl::measures
