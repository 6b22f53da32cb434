// A fixed sample of rows, whose weighted mean stands in for the mean over all of them.
//
// Each sampled row is still summed against every source, so the mean has no bias. The rows are
// ordered by a pilot density and drawn systematically along that order (Madow), which takes out
// most of their variance. The most isolated and the most crowded rows are drawn more densely.
#pragma once

#include "engine/query.hpp"
#include "engine/width.hpp"
#include "infra/parallel.hpp"
#include "infra/vectors.hpp"

namespace itl::bandwidth {

struct TargetSample {
  // Every row, the sampled ones first. With the sources in this order, a leave-one-out query may
  // take the first `size()` as its targets.
  std::vector<Index> order;
  Vector shares;   // Of each sampled row in the mean. They add up to 1.
  Vector chances;  // That each had of being drawn.

  Index size() const { return length(shares); }
  // The standard error of the mean of `size()` values, as an estimate of the mean over all rows.
  double error(const double* values) const;
};

// Whether a mean over this many rows is taken over a sample.
bool is_worth_sampling(Index rows, Index dims, const engine::SumOptions& options);

// Draws about `count` of at least two rows, in proportion to `weights` if that has a column. The
// order of the rows does not matter, and neither do their units if `width` follows them.
TargetSample sample_targets(const Columns& points, const Columns& weights,
                            const engine::Width& width, Index count, Context& context);

// Each row's kernel sum, or its logarithm, over the first `count` rows but itself. `weights` are
// theirs.
Vector sums_over_first(const Columns& points, Index count, Columns weights,
                       const engine::Width& width, bool log, const engine::SumOptions& options,
                       Context& context);

}  // namespace itl::bandwidth
