// Takes a vector of rows with missing numbers through a kernel's columns.
//
// It is a Kalman filter whose state is a row's missing numbers so far. Each column gets a normal
// prediction from those before it, which is cut at the limits. A number that is there updates the
// state, and a missing one joins it, each by its first two moments. So every pattern of gaps has a
// density that integrates to 1, and away from limits and atoms it is the Gaussian's marginal.
//
// With d columns and at most m gaps in a row, a kernel takes O(d² + d m²) steps.
#pragma once

#include "density/table/cut_normal.hpp"

namespace itl::density {

class GapFilter {
 public:
  using Vec = simd::Vec;
  using Kernel = KernelView<const double>;

  // Without `cut`, it ignores the limits, and that a missing cell may be an atom.
  GapFilter(const Layout& layout, bool cut);

  void load(const Coded& rows, Index first);

  // The log of the kernel's weighted density at the numbers that are there, without the codes.
  Vec log_kernel(Kernel kernel);

  // Writes a draw for each gap. It has the right mean and covariance, and is made of random signs.
  void fill(Kernel kernel, Index first_seed, Columns& places, Index first);

  // What one number does to a kernel's density: its own factor, and those of the later columns.
  struct Cell {
    Vec place;
    simd::Mask is_smooth;
    CutNormal prior;  // Given the earlier columns.
    // Moving it by δ adds slope δ - curvature δ² / 2 to the later columns' log density.
    Vec slope, curvature;
    Vec log_height, width;  // Its own factor in the row's density is exp(log_height) / width.
  };
  // Returns `log_kernel` in the same approximation, and sets the cells. Their places may be changed
  // before the next call.
  Vec expand(Kernel kernel);
  Cell& cell(Index a) { return cells_[a]; }

 private:
  enum Task { kScore, kFill, kExpand };

  template <Task kTask>
  Vec run(Kernel kernel);

  const Layout& layout_;
  bool cut_;
  Index slots_ = 0;  // The most gaps in a row. A row's slot j holds its gap number j.
  Buffer<Cell> cells_;
  Buffer<Vec> signs_;
  std::vector<Index> slots_used_;   // By any row, before each column and then in all.
  Buffer<Vec> joining_;             // For each column: the slot that it takes, or -1.
  std::vector<Index> gap_columns_;  // For each slot and row. d if there is none.
  Buffer<Vec> means_, covariances_, slopes_, gains_;  // Of the slots.
  Buffer<Vec> responses_;  // The derivative of each slot's mean in each number that is there.
  Buffer<Vec> effects_;    // That of the present prediction.
};

}  // namespace itl::density
