// The fine scale: random trees with a Student's t distribution of full covariance in each leaf.
#pragma once

#include "outliers/nodes.hpp"
#include "outliers/scale.hpp"

namespace itl::outliers {

// A few columns, as kFolds trees see them. Each round of views covers all columns.
struct View {
  std::vector<Index> columns;
  // For each column of levels in turn, each slot's place. The slots lie side by side in a random
  // order, each as wide as its share.
  Vector places;
  std::vector<Index> folds;  // For each row of the sample, the tree that leaves it out.
};

struct Forest {
  std::vector<View> views;
  std::vector<Tree> trees;  // View by view.

  // For each row of codes, the mean over the trees of -log density, up to a constant. A row with a
  // position in the sample, as `own` says, is judged by the trees that left it out. A row with gaps
  // gets the leaf that suits it best, and there each gap counts as a typical cell.
  Vector surprises(const std::vector<Scale>& scales, const Columns& codes,
                   const std::vector<Index>& own) const;
};

Forest grow_forest(const Sample& sample, const std::vector<Scale>& scales, Context& context);

}  // namespace itl::outliers
