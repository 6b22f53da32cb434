// The coarse scale: how far a row is from the nearer of two random rows.
#pragma once

#include "outliers/scale.hpp"

namespace itl::outliers {

// The positions in the sample of kAnchors random rows, in a random order.
std::vector<Index> draw_anchors(const Sample& sample);

class Anchors {
 public:
  Anchors(const Sample& sample, const std::vector<Scale>& scales,
          const std::vector<Index>& positions);

  // The mean over pairs of anchors of log(squared distance from a row of codes to the nearer). The
  // square is a mean over the columns that both rows have, and the result is NaN if there are none.
  // Two levels with the shares p and q are 1/p + 1/q apart, over the column's degrees of freedom,
  // which is the chi-square distance. `own` is the row's position in the sample, since it is no
  // anchor of its own.
  double log_distance(const Columns& codes, Index row, Index own) const;

 private:
  template <bool kWithGaps>
  void write_distances(const Columns& codes, Index row, double* squares) const;

  Columns codes_;
  Columns level_terms_;             // 1/p over the degrees of freedom, for each anchor.
  std::vector<Vector> slot_terms_;  // The same for each slot. Empty for a column of numbers.
  Buffer<double> positions_;        // NaN for a row with too many copies to be left out.
  bool has_gaps_ = false;
};

}  // namespace itl::outliers
