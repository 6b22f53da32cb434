// The pair-sum engine: every Gaussian sum over pairs in the library is a query to it.
#pragma once

#include <memory>

#include "engine/query.hpp"
#include "infra/parallel.hpp"

namespace itl::engine {

class Tree;
struct Plan;

// Holds the sources, and what it has learned of them. Several threads may query one engine.
class Engine {
 public:
  // At least one finite point. `weights` has any number of columns; none means weights of 1.
  // One column of points in ascending order needs no copy or sort in the fast path.
  // `reused` says that many queries will follow, so that indexing the points pays sooner.
  Engine(Columns points, Columns weights, bool reused = false);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  const Columns& points() const { return points_; }
  const Columns& weights() const { return weights_; }

  void run(const Query& query, const SumOptions& options, Sink& sink, Context& context) const;

 private:
  void run_exact(const Query& query, const SumOptions& options, Sink& sink, Context& context) const;
  void run_fast(const Query& query, const Plan& plan, double rtol, Sink& sink,
                Context& context) const;
  std::shared_ptr<const Tree> pruning_tree(const Query& query, Context& context) const;
  std::shared_ptr<const Tree> single_leaf(const Query& query, Context& context) const;

  Columns points_;
  Columns weights_;
  std::vector<WeightColumn> columns_;
  bool sorted_, reused_;
  mutable std::shared_ptr<const Tree> tree_;  // Built when first needed.
};

}  // namespace itl::engine
