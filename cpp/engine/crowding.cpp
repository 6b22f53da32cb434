#include "engine/crowding.hpp"

#include <cmath>

#include "infra/sampling.hpp"
#include "infra/simd.hpp"

namespace itl::engine {

Crowding::Crowding(const Columns& sources, const Query& query, Index count)
    : dims_(sources.cols()) {
  const Columns& all_targets = query.targets ? *query.targets : sources;
  count = round_up(std::min(count, sources.rows()), kMaxLanes);
  const Index rows = std::min({all_targets.rows(), kMostTargets, count / 4});
  std::vector<Index> picks(count);
  for (Index j = 0; j < count; ++j) picks[j] = scattered(rows + j, sources.rows());
  const Columns sample = sources.gather(picks.data(), count);

  squares_ = Columns(count, rows);
  for (Index i = 0; i < rows; ++i) {
    const Index row = scattered(i, all_targets.rows());
    double* squares = squares_.col(i);
    std::fill_n(squares, count, 0.0);
    for (Index a = 0; a < dims_; ++a) {
      const double y = all_targets(row, a), scale = 1 / query.widths[a];
      for (Index j = 0; j < count; j += simd::kLanes) {
        const simd::Vec z = (y - simd::load(sample.col(a) + j)) * scale;
        simd::store(squares + j, simd::load(squares + j) + z * z);
      }
    }
    // A target says nothing of its neighbours by meeting itself.
    for (Index j = 0; j < count; ++j) {
      squares[j] = (!query.targets & (picks[j] == row)) ? kInfinity : squares[j];
    }
    simd::Vec least = simd::broadcast(kInfinity);
    for (Index j = 0; j < count; j += simd::kLanes)
      least = simd::min(least, simd::load(squares + j));
    nearest_.push_back(simd::smallest(least));
  }
}

double Crowding::share(Index target, double radius) const {
  const double square = radius * radius, *squares = squares_.col(target);
  const Index count = squares_.rows();
  // Below the sample's resolution, the share grows with the ball's volume.
  if (nearest_[target] >= square)
    return 0.7 * std::pow(square / nearest_[target], dims_ / 2.0) / count;
  Index within = 0;
  for (Index j = 0; j < count; ++j) within += squares[j] < square;
  return 1.0 * within / count;
}

}  // namespace itl::engine
