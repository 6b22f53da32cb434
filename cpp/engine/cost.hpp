// The cost model that picks between the algorithms, in CPU cycles on one thread.
//
// It looks only at the query and the data, never at the thread count or at what earlier calls have
// cached, so that the same call always gives the same bits.
#pragma once

#include "engine/query.hpp"

namespace itl::engine {

// Sums over every pair use inner products from this many columns on.
inline constexpr Index kProductDims = 3;

// Of such a sum: for one pair, and for the whole query.
double pair_cycles(const Columns& sources, const Columns& weights, const Query& query, double rtol);
double exact_cycles(const Columns& sources, const Columns& weights, const Query& query,
                    double rtol);

// Whether a FarField between these many targets and sources beats direct sums.
bool far_field_pays(Index targets, Index sources, Index dims);

// The parts of the fast path, for one column of weights.
class FastCosts {
 public:
  FastCosts(Index dims, Index terms, Index sources, double rtol);

  // The distance within which the tree visits sources, in kernel widths.
  double radius() const { return radius_; }
  double ball_volume(double radius) const;  // For up to three columns.

  double tree_building(bool sorted) const;
  double tree_row(double neighbours) const;  // A target with that many sources in its ball.
  double unpruned_row() const;               // A target against a tree of one leaf.

  double binning(Index points, bool sorted) const;
  double survey_cell() const;
  double grid_source() const { return grid_source_; }
  double grid_target() const { return grid_target_; }
  double grid_cell(double targets) const { return grid_cell_ + targets * grid_target_; }

 private:
  double dims_, sources_;
  double radius_, levels_;
  double tree_pair_, grid_source_, grid_target_, grid_cell_;
};

struct Plan {
  enum Algorithm { kExact, kTree, kGrid };
  Algorithm algorithm;
  // The tree is built only for more targets than this; fewer are summed without pruning.
  double least_tree_rows;
};

// `reused` says that more queries will follow, which share the cost of the tree.
Plan plan_for(const Columns& sources, const Columns& weights, bool sorted, bool reused,
              const Query& query, const SumOptions& options);

}  // namespace itl::engine
