// A fitted tree, as flat lists.
#pragma once

#include "infra/buffer.hpp"
#include "infra/vectors.hpp"

namespace itl::outliers {

// The root is node 0. A row goes to a node's first child, or above the cut to the next node.
struct Tree {
  std::vector<Index> columns, children;  // A leaf is its own child,
  Vector cuts;                           // and its cut is infinite.
  std::vector<Index> leaves;             // Each node's number among the leaves.
  Vector costs;                          // Each leaf's log |covariance| / 2 - log(share of rows).
  Buffer<double> whitenings;             // Each leaf's.
};

}  // namespace itl::outliers
