// How crowded the sources are around a few targets, from a small repeatable sample.
#pragma once

#include <vector>

#include "engine/query.hpp"

namespace itl::engine {

class Crowding {
 public:
  static constexpr Index kMostTargets = 24;

  // Samples `count` of the sources, or all of them if there are fewer.
  Crowding(const Columns& sources, const Query& query, Index count);

  Index targets() const { return squares_.cols(); }

  // The estimated share of the sources within `radius` kernel widths of a sampled target.
  double share(Index target, double radius) const;

 private:
  Index dims_;
  Columns squares_;  // Squared distances: a row per sampled source, a column per target.
  std::vector<double> nearest_;
};

}  // namespace itl::engine
