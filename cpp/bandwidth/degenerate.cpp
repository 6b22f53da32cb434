#include "bandwidth/degenerate.hpp"

#include <numeric>

namespace itl {

CollapseWatch::CollapseWatch(const Columns& points, Width spread)
    : points_(points), spread_(std::move(spread)), twin_gaps_(points.cols()) {}

// The smallest distance between unequal values if every value has a twin, and otherwise 0.
double CollapseWatch::twin_gap(Index column) {
  if (twin_gaps_[column]) return *twin_gaps_[column];
  std::vector<double> x(points_.col(column), points_.col(column) + points_.rows());
  if (!std::is_sorted(x.begin(), x.end())) std::sort(x.begin(), x.end());
  double gap = kInfinity;
  for (Index i = 0, n = length(x); i < n; ++i) {
    const bool repeats = i > 0 && x[i] == x[i - 1];
    if (!repeats && (i + 1 == n || x[i] != x[i + 1])) gap = 0;
    if (!repeats && i > 0) gap = std::min(gap, x[i] - x[i - 1]);
  }
  return twin_gaps_[column].emplace(gap);
}

bool CollapseWatch::every_row_has_twin() {
  if (twin_rows_) return *twin_rows_;
  if (points_.cols() == 1) return twin_rows_.emplace(twin_gap(0) > 0);
  const auto precedes = [&](Index i, Index j) {
    Index a = 0;
    while (a + 1 < points_.cols() && points_(i, a) == points_(j, a)) ++a;
    return points_(i, a) < points_(j, a);
  };
  std::vector<Index> order(points_.rows());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), precedes);
  for (Index i = 0, n = length(order); i < n; ++i) {
    const bool first = i == 0 || precedes(order[i - 1], order[i]);
    if (first && (i + 1 == n || precedes(order[i], order[i + 1]))) return twin_rows_.emplace(false);
  }
  return twin_rows_.emplace(true);
}

void CollapseWatch::operator()(const Width& width, const Evaluation& at) {
  // The data are searched for twins only once the kernel's mass has gathered on them.
  constexpr double kGathered = 1e-2;
  // Unequal values this many widths apart no longer pull the width up.
  constexpr double kOutOfReach = 5;
  // A full width can shrink across any direction, until whitening has no digits left.
  constexpr double kThinnest = 1e-13;
  const Index d = width.dims;
  // A start that is far too narrow is thin as well, but is on its way up.
  constexpr double kRising = 100;
  const auto stranded = [&](Index a) { return kOutOfReach * width.diagonal(a) < twin_gap(a); };
  for (Index a = 0; a < d; ++a) {
    if (width.shape == Shape::kFull && at.scatter[width.diagonal_index(a)] > kRising) continue;
    if (at.scatter[width.diagonal_index(a)] > kGathered &&
        (width.shape != Shape::kFull || width.diagonal(a) > kThinnest * spread_.diagonal(a))) {
      continue;
    }
    if (width.shape == Shape::kScalar) {
      if (stranded(a) && every_row_has_twin()) {
        if (a + 1 < d) continue;
        throw Degenerate{Degenerate::kTwinRows, d == 1 ? 0 : -1};
      }
      return;
    }
    if (stranded(a)) {
      throw Degenerate{every_row_has_twin() ? Degenerate::kTwinRows : Degenerate::kTwinValues, a};
    }
    if (width.shape == Shape::kFull && width.diagonal(a) <= kThinnest * spread_.diagonal(a)) {
      throw Degenerate{Degenerate::kLayers, a};
    }
  }
}

}  // namespace itl
