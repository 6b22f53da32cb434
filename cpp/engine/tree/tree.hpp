// A k-d tree over weighted points: a complete binary tree, with node i above 2i + 1 and 2i + 2.
#pragma once

#include <vector>

#include "engine/query.hpp"
#include "infra/parallel.hpp"

namespace itl::engine {

class Tree {
 public:
  static constexpr Index kLeafSize = 96;  // The most that leaves hold on average.

  // `sorted` says that the points are one ascending column. Then, or with a single leaf, the tree
  // refers to `points` in place. Nodes split the axis that spans the most `widths`.
  Tree(const Columns& points, bool sorted, const Columns& weights,
       const std::vector<double>& widths, Index leaf_size, Context& context);

  const Columns& points() const { return order_.empty() ? *original_ : reordered_; }
  // The original row at each position; empty if the points kept their order.
  const Buffer<Index>& order() const { return order_; }
  Index position(Index row) const { return order_.empty() ? row : positions_[row]; }

  bool is_leaf(Index node) const { return node >= first_leaf_; }
  Index begin(Index node) const { return ranges_[2 * node]; }
  Index end(Index node) const { return ranges_[2 * node + 1]; }
  const double* lower(Index node) const { return boxes_.data() + 2 * node * dims_; }
  const double* upper(Index node) const { return lower(node) + dims_; }

  // By position: log2 of each weight's magnitude, and its sign. Only for weighted points.
  const double* log_weights(Index column) const { return log_weights_.col(column); }
  const double* signs(Index column) const { return signs_.col(column); }
  double heaviest(Index node, Index column) const {
    return heaviest_.cols() ? heaviest_(node, column) : 0.0;
  }

 private:
  void measure(Index node, bool sorted);
  void split(Index node, const std::vector<double>& widths, Index* scratch);
  template <class GoesLeft>
  Index partition(Index begin, Index end, Index axis, GoesLeft goes_left, Index* scratch);
  void weigh(const Columns& weights);

  const Columns* original_;
  Index dims_;
  Index first_leaf_ = 0;
  Columns reordered_;
  Buffer<Index> order_, positions_;
  Buffer<Index> ranges_;
  Buffer<double> boxes_;
  Columns log_weights_, signs_, heaviest_;
};

}  // namespace itl::engine
