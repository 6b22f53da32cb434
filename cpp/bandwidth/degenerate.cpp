#include "bandwidth/degenerate.hpp"

#include "stats/distinct_rows.hpp"

namespace itl::bandwidth {
namespace {

bool all_have_twins(const stats::SortedRows& sorted) {
  for (Index run = 0; run < sorted.distinct(); ++run) {
    if (sorted.total(run, nullptr) < 2) return false;
  }
  return true;
}

}  // namespace

CollapseWatch::CollapseWatch(const Columns& points, Width spread, Context& context)
    : points_(points), context_(context), spread_(std::move(spread)), twin_gaps_(points.cols()) {}

// The smallest distance between unequal values if every value has a twin, and otherwise 0.
double CollapseWatch::twin_gap(Index column) {
  if (twin_gaps_[column]) return *twin_gaps_[column];
  const double* x = points_.col(column);
  const auto sorted = stats::sort_rows({x, points_.rows(), 1, 1, 0}, nullptr, nullptr, context_);
  double gap = all_have_twins(sorted) ? kInfinity : 0;
  for (Index run = 1; run < sorted.distinct(); ++run) {
    gap = std::min(gap, x[sorted.first_of(run)] - x[sorted.first_of(run - 1)]);
  }
  return twin_gaps_[column].emplace(gap);
}

bool CollapseWatch::every_row_has_twin() {
  if (twin_rows_) return *twin_rows_;
  if (points_.cols() == 1) return twin_rows_.emplace(twin_gap(0) > 0);
  return twin_rows_.emplace(
      all_have_twins(stats::sort_rows(points_.view(), nullptr, nullptr, context_)));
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

}  // namespace itl::bandwidth
