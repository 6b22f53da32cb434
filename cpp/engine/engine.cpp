#include "engine/engine.hpp"

#include <cmath>
#include <numeric>
#include <optional>

#include "engine/cost.hpp"
#include "engine/exact/exact_sums.hpp"
#include "engine/grid/grid_sums.hpp"
#include "engine/sieve.hpp"
#include "engine/tree/tree_sums.hpp"

namespace itl::engine {
namespace {

// The sums of all targets are held at once if there are this few terms, no more than a gradient
// has, or this few values in all.
constexpr Index kMostHeldTerms = 256, kMostHeldValues = 1 << 23;

bool is_one_sorted_column(const Columns& points) {
  if (points.cols() != 1) return false;
  constexpr Index kBand = 1024;  // Checked without a branch, so that the loop is vectorised.
  const double* x = points.col(0);
  for (Index begin = 1; begin < points.rows(); begin += kBand) {
    Index descents = 0;
    for (Index i = begin, end = std::min(begin + kBand, points.rows()); i < end; ++i) {
      descents += x[i] < x[i - 1];
    }
    if (descents) return false;
  }
  return true;
}

WeightColumn describe(const Columns& weights, Index index) {
  WeightColumn column{index, weights.col(index), 0, 0, false};
  for (Index i = 0; i < weights.rows(); ++i) {
    column.largest = std::max(column.largest, std::abs(column[i]));
    column.total += std::abs(column[i]);
    column.is_signed |= column[i] < 0;
  }
  return column;
}

Buffer<Index> all_rows(Index count) {
  Buffer<Index> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

}  // namespace

Engine::Engine(Columns points, Columns weights, bool reused)
    : points_(std::move(points)),
      weights_(std::move(weights)),
      sorted_(is_one_sorted_column(points_)),
      reused_(reused) {
  for (Index c = 0; c < weights_.cols(); ++c) columns_.push_back(describe(weights_, c));
  if (columns_.empty()) columns_.push_back({0, nullptr, 1, static_cast<double>(points_.rows())});
}

void Engine::run(const Query& query, const SumOptions& options, Sink& sink,
                 Context& context) const {
  if (query.targets && query.targets->rows() == 0) return;
  const Plan plan = plan_for(points_, weights_, sorted_, reused_, query, options);
  if (plan.algorithm == Plan::kExact) return run_exact(query, options, sink, context);
  run_fast(query, plan, options.rtol, sink, context);
}

void Engine::run_exact(const Query& query, const SumOptions& options, Sink& sink,
                       Context& context) const {
  const Columns& targets = query.targets ? *query.targets : points_;
  const Index m = targets.rows(), terms = length(query.terms);
  const bool held = terms <= std::max(kMostHeldTerms, points_.cols() + 1) ||
                    m * terms * length(columns_) <= kMostHeldValues || options.remote;
  const double rtol = options.method == Method::kExact ? 0 : options.rtol;
  const Columns all_sums = !held            ? Columns()
                           : options.remote ? options.remote(points_, weights_, query)
                                            : pair_sums(points_, weights_, query, rtol, context);
  const Index band = held ? 4096 : 32, tasks = ceil_div(m, band);
  const double cycles = held ? 5.0 * m * terms : exact_cycles(points_, weights_, query, 0);
  std::shared_ptr<const Tree> tree;
  for (const WeightColumn& column : columns_) {
    // Sums that the flushing of tiny kernel values, or an overflow, may have spoiled.
    const double unit = std::max(column.largest, 1.0);
    const double doubtful = query.floor < 0x1p-970 * unit ? 0x1p-970 * unit : 0;
    const bool zero_is_right = query.floor >= 0x1p-1021 * unit;
    Sieve sieve(sink, tasks);
    context.parallel_for(tasks, cycles, [&](Index task, int) {
      const Index begin = task * band, end = std::min(begin + band, m);
      const Columns own =
          held ? Columns() : pair_sums_of_rows(points_, weights_, query, begin, end, context);
      const Columns& sums = held ? all_sums : own;
      const double* plain = sums.col(column.index * terms) + (held ? begin : 0);
      sieve.sift(task, {end - begin, begin, nullptr, column.index, plain, sums.stride()}, plain,
                 doubtful, zero_is_right);
    });
    Buffer<Index> rows;
    sieve.append_rejected(rows);
    if (rows.empty()) continue;
    if (!tree) tree = single_leaf(query, context);
    tree_sums(*tree, targets, rows, column, query, 0, sink, context);
  }
}

void Engine::run_fast(const Query& query, const Plan& plan, double rtol, Sink& sink,
                      Context& context) const {
  const Columns& targets = query.targets ? *query.targets : points_;
  const bool targets_sorted = query.targets ? is_one_sorted_column(targets) : sorted_;
  std::vector<Buffer<Index>> left(columns_.size());
  if (plan.algorithm == Plan::kGrid) {
    const Stencil& stencil = Stencil::get(points_.cols(), rtol);
    std::vector<double> sides = query.widths;
    for (double& side : sides) side *= stencil.side();
    const Cells sources(points_, sorted_, sides, context);
    std::optional<Cells> own;
    if (query.targets) own.emplace(targets, targets_sorted, sides, context);
    for (const WeightColumn& column : columns_) {
      left[column.index] =
          grid_sums(sources, own ? *own : sources, stencil, column, query, rtol, sink, context);
    }
  } else if (targets_sorted || targets.rows() <= Tree::kLeafSize) {
    left[0] = all_rows(targets.rows());
  } else {
    left[0] = query.targets
                  ? Tree(targets, false, {}, query.widths, Tree::kLeafSize, context).order()
                  : pruning_tree(query, context)->order();
  }

  std::shared_ptr<const Tree> tree;
  for (const WeightColumn& column : columns_) {
    const Buffer<Index>& rows = left[plan.algorithm == Plan::kGrid ? column.index : 0];
    if (rows.empty()) continue;
    if (length(rows) > plan.least_tree_rows) tree = pruning_tree(query, context);
    if (!tree) tree = single_leaf(query, context);
    tree_sums(*tree, targets, rows, column, query, rtol, sink, context);
  }
}

std::shared_ptr<const Tree> Engine::single_leaf(const Query& query, Context& context) const {
  return std::make_shared<const Tree>(points_, sorted_, weights_, query.widths, points_.rows(),
                                      context);
}

// Threads that race to build it each finish their own, which needs no lock that a fork could copy.
std::shared_ptr<const Tree> Engine::pruning_tree(const Query& query, Context& context) const {
  auto built = std::atomic_load(&tree_);
  if (!built) {
    built = std::make_shared<const Tree>(points_, sorted_, weights_, query.widths, Tree::kLeafSize,
                                         context);
    std::atomic_store(&tree_, built);
  }
  return built;
}

}  // namespace itl::engine
