// Conditional mutual information of groups of columns, from nearest neighbours.
#pragma once

#include "infra/parallel.hpp"

namespace itl::measures {

// Points this far apart in any column are never neighbours. It separates a column's levels.
inline constexpr double kApart = 1e4;

struct NeighbourEstimate {
  double information;  // It may be negative.
  double untied;       // The share of neighbourhoods that reach beyond a row's own copies.
};

// The estimator of Kraskov, Stögbauer and Grassberger in Frenzel and Pompe's conditional form, as a
// mean over several numbers of neighbours. Points that tie on a neighbourhood's boundary all count.
// The columns are those of x, then those given, then those of y.
NeighbourEstimate neighbour_information(const MatrixView& points, Index x_columns, Index y_columns,
                                        Context& context);

}  // namespace itl::measures
