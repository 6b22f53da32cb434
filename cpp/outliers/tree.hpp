// Grows and evaluates one tree of a forest.
#pragma once

#include "infra/random.hpp"
#include "outliers/gaussian.hpp"
#include "outliers/nodes.hpp"

namespace itl::outliers {

// Rows in a view's columns.
struct Points {
  Index width;
  std::vector<Cells> places;   // 0 at a gap.
  std::vector<Cells> blurs;    // The variance of the stretch that each cell stands for.
  std::vector<unsigned> gaps;  // A bit for each column.
};

// Splits the chosen points at random until few are left in each part. A part's covariance has prior
// counts of its parent's. Gaps are drawn afresh from each part's fit, which is stochastic EM.
Tree grow_tree(const Points& points, const std::vector<Index>& chosen, Random& random);

// Adds -log density, up to a constant, to the sums of the chosen points.
void add_surprises(const Tree& tree, const Points& points, const std::vector<Index>& chosen,
                   double* sums);

}  // namespace itl::outliers
