#include "engine/exact/exact_sums.hpp"

#include <atomic>
#include <optional>

#include "engine/cost.hpp"
#include "engine/exact/inner_products.hpp"

namespace itl::engine {
namespace {

// Inner products win from about this many columns, once enough targets share the packing.
constexpr Index kProductDims = 3, kProductTargets = 32;
// Of the sources: 256 KiB, which stay in the L2 cache of most CPUs.
constexpr Index kCachedValues = 32768;

struct Range {
  Index begin, end;
};

// One side of a block: points, their weights, and where their sums go (the row `origin` first).
struct Side {
  const Columns& points;
  const Columns& weights;
  Columns* sums;
  Index origin = 0;
};

Index weight_columns(const Columns& weights) { return std::max<Index>(weights.cols(), 1); }

Columns zero_sums(Index rows, const Columns& weights, const Query& query) {
  return Columns(rows, weight_columns(weights) * length(query.terms), 0.0);
}

std::optional<InnerProducts> products_if_useful(const Columns& sources, Index targets,
                                                const Query& query, double rtol) {
  if (sources.cols() < kProductDims || targets < kProductTargets) return std::nullopt;
  const PairLoop loop(query);
  // A radius is needed to relative accuracy, which only differences give.
  if (loop.needs_radius()) return std::nullopt;
  return InnerProducts(sources, loop.scales(), rtol);
}

// One thread's worker for blocks of pairs.
class BlockWorker {
 public:
  BlockWorker(const Query& query, Side targets, Side sources,
              const std::optional<InnerProducts>& products)
      : loop_(query),
        terms_(length(query.terms)),
        targets_(targets),
        sources_(sources),
        same_points_(!query.targets),
        leave_one_out_(query.leave_one_out),
        reads_targets_(length(query.terms) > 1),
        products_(products ? &*products : nullptr) {}

  // Adds to the targets' sums and, if kMirror, to the sources' as well. A mirrored block of the
  // points with themselves takes the pairs above its diagonal. Ranges start on whole panels.
  template <bool kMirror>
  void run(Range rows, Range cols) {
    if (products_ && !(rows.begin == packed_.begin && rows.end == packed_.end)) pack(rows);
    const bool triangle = kMirror && same_points_ && rows.begin == cols.begin;
    // Very wide sources pass through the cache a few at a time.
    const Index fitting = round_up(kCachedValues / loop_.dims() + 1, 2 * InnerProducts::kPanel);
    const Index size = products_ && fitting < kTile ? fitting : cols.end - cols.begin;
    for (Index j = cols.begin; j < cols.end; j += size) {
      run_part<kMirror>(rows, {j, std::min(j + size, cols.end)}, triangle);
    }
  }

 private:
  void pack(Range rows) {
    groups_.resize((rows.end - rows.begin) / kGroup);
    for (Index g = 0; g < length(groups_); ++g) {
      products_->pack(targets_.points, rows.begin + g * kGroup, groups_[g]);
    }
    packed_ = rows;
  }

  template <bool kMirror>
  void run_part(Range rows, Range cols, bool triangle) {
    for_each_group(rows.end - rows.begin, [&](Index offset, auto size) {
      constexpr int R = decltype(size)::value;
      const Index i = rows.begin + offset;
      const bool by_products =
          R == kGroup && products_ && InnerProducts::serves(groups_[offset / kGroup]);
      for (int r = 0; (reads_targets_ || !by_products) && r < R; ++r) {
        loop_.set_target(r, targets_.points.col(0) + i + r, targets_.points.stride());
      }
      const Index alignment = by_products ? InnerProducts::kPanel : simd::kLanes;
      const Index first = std::max(cols.begin, triangle ? i - i % alignment : 0);
      for (Index j = first; j < cols.end; j += kTile) {
        const Tile tile(sources_.points, j, std::min(j + kTile, cols.end));
        if (by_products) {
          products_->compute(groups_[offset / kGroup], j, j + tile.count, loop_);
        } else if (loop_.needs_radius()) {
          loop_.compute<R, true, true>(tile);
        } else {
          loop_.compute<R, false, true>(tile);
        }
        for (int r = 0; r < R; ++r) {
          const Index own = i + r - j;
          PairLoop::blank_outside(loop_.kernel(r), triangle ? own + 1 : 0, tile.count, 0);
          if (!kMirror && leave_one_out_ && 0 <= own && own < tile.count) loop_.kernel(r)[own] = 0;
        }
        reduce<R, kMirror>(tile, i, j);
      }
    });
  }

  template <int R, bool kMirror>
  void reduce(const Tile& tile, Index i, Index j) {
    const auto weights_of = [](const Side& side, Index c, Index row) {
      return side.weights.cols() ? side.weights.col(c) + row : PairLoop::ones();
    };
    for (Index c = 0; c < weight_columns(sources_.weights); ++c) {
      Accumulators into{weights_of(sources_, c, j), {}, targets_.sums->stride()};
      for (int r = 0; r < R; ++r) {
        into.rows[r] = targets_.sums->col(c * terms_) + (i + r - targets_.origin);
      }
      if (kMirror) {
        into.target_weights = weights_of(targets_, c, i);
        into.mirrored = sources_.sums->col(c * terms_) + j;
        into.mirrored_stride = sources_.sums->stride();
      }
      loop_.reduce<R, kMirror>(tile, into);
    }
  }

  PairLoop loop_;
  Index terms_;
  Side targets_, sources_;
  bool same_points_, leave_one_out_, reads_targets_;
  const InnerProducts* products_;
  Range packed_{0, 0};  // The targets that `groups_` holds.
  std::vector<InnerProducts::Group> groups_;
};

// Cuts rows into `count` ranges of whole panels, as evenly as that allows.
struct Blocks {
  static constexpr Index kGrain = 32;
  Index rows, count;

  Range operator[](Index block) const {
    const Index grains = ceil_div(rows, kGrain);
    return {block * grains / count * kGrain, std::min(rows, (block + 1) * grains / count * kGrain)};
  }
};

// Sources per block: enough to repay a group's set-up, few enough to stay in the L2 cache.
Index block_size(Index rows, Index dims) { return rows >= 4096 && dims <= 128 ? 2 * kTile : kTile; }

// The blocks that one task of a mirrored loop adds to, and how many tasks add to them before it.
struct Turn {
  Index rows, cols, round;
};

// Runs mirrored blocks so that each block of sums receives its parts in the order of the rounds,
// whatever the thread count. Tasks come round by round, and a round has each block at most once.
template <class TurnOf>
void run_rounds(const BlockWorker& prototype, Blocks row_blocks, Blocks col_blocks, bool same,
                Index tasks, double cycles, TurnOf turn_of, Context& context) {
  std::vector<BlockWorker> workers(context.workers(tasks, cycles), prototype);
  std::vector<std::atomic<Index>> rounds_done(row_blocks.count + col_blocks.count);
  context.parallel_for(tasks, cycles, [&](Index task, int worker) {
    const Turn turn = turn_of(task);
    auto& of_rows = rounds_done[turn.rows];
    auto& of_cols = rounds_done[turn.cols + (same ? 0 : row_blocks.count)];
    context.await(of_rows, turn.round);
    context.await(of_cols, turn.round);
    workers[worker].run<true>(row_blocks[turn.rows], col_blocks[turn.cols]);
    of_rows.store(turn.round + 1, std::memory_order_release);
    of_cols.store(turn.round + 1, std::memory_order_release);
  });
}

Columns self_sums(const Columns& points, const Columns& weights, const Query& query, double rtol,
                  Context& context) {
  const Index n = points.rows();
  Columns sums = zero_sums(n, weights, query);
  for (Index c = 0; !query.leave_one_out && c < weight_columns(weights); ++c) {
    double* own = sums.col(c * length(query.terms));
    for (Index i = 0; i < n; ++i) own[i] = weights.cols() ? weights(i, c) : 1;
  }
  const auto products = products_if_useful(points, n, query, rtol);
  const Side side{points, weights, &sums};
  // A round-robin tournament: with an odd count, round h pairs the blocks h + t and h - t.
  const Index count = ceil_div(n, block_size(n, points.cols())) | 1, per_round = count / 2 + 1;
  const auto turn_of = [=](Index task) {
    const Index round = task / per_round, t = task % per_round;
    return Turn{(round + t) % count, (round + count - t) % count, round};
  };
  run_rounds(BlockWorker(query, side, side, products), {n, count}, {n, count}, true,
             count * per_round, exact_cycles(points, weights, query), turn_of, context);
  return sums;
}

void add_rows(BlockWorker& worker, Range rows, const Columns& sources, Context& context) {
  const Index n = sources.rows(), size = block_size(n, sources.cols());
  for (Index j = 0; j < n; j += size) {
    if (j % (16 * size) == size) context.checkpoint();
    worker.run<false>(rows, {j, std::min(j + size, n)});
  }
}

Columns cross_sums(const Columns& sources, const Columns& weights, const Query& query, double rtol,
                   Context& context) {
  const Index m = query.targets->rows();
  Columns sums = zero_sums(m, weights, query);
  const auto products = products_if_useful(sources, m, query, rtol);
  // At least 64 tasks where there are rows for them, for an even load.
  const Blocks blocks{m, std::max(ceil_div(m, 128), std::min<Index>(ceil_div(m, 32), 64))};
  const double cycles = exact_cycles(sources, weights, query);
  std::vector<BlockWorker> workers(
      context.workers(blocks.count, cycles),
      BlockWorker(query, {*query.targets, weights, &sums}, {sources, weights, nullptr}, products));
  context.parallel_for(blocks.count, cycles, [&](Index task, int worker) {
    add_rows(workers[worker], blocks[task], sources, context);
  });
  return sums;
}

}  // namespace

Columns pair_sums(const Columns& sources, const Columns& weights, const Query& query, double rtol,
                  Context& context) {
  return (query.targets ? cross_sums : self_sums)(sources, weights, query, rtol, context);
}

std::pair<Columns, Columns> mutual_sums(const Columns& sources, const Columns& weights,
                                        const Columns& target_weights, const Query& query,
                                        Context& context) {
  const Index m = query.targets->rows(), n = sources.rows();
  std::pair sums{zero_sums(m, weights, query), zero_sums(n, weights, query)};
  const auto products = products_if_useful(sources, m, query, 0);
  const Index count = ceil_div(std::max(m, n), block_size(n, sources.cols()));
  const auto turn_of = [=](Index task) {
    return Turn{task % count, (task + task / count) % count, task / count};
  };
  const BlockWorker worker(query, {*query.targets, target_weights, &sums.first},
                           {sources, weights, &sums.second}, products);
  run_rounds(worker, {m, count}, {n, count}, false, count * count,
             exact_cycles(sources, weights, query), turn_of, context);
  return sums;
}

Columns pair_sums_of_rows(const Columns& sources, const Columns& weights, const Query& query,
                          Index begin, Index end, Context& context) {
  Columns sums = zero_sums(end - begin, weights, query);
  const Side targets{query.targets ? *query.targets : sources, weights, &sums, begin};
  BlockWorker worker(query, targets, {sources, weights, nullptr}, std::nullopt);
  add_rows(worker, {begin, end}, sources, context);
  return sums;
}

}  // namespace itl::engine
