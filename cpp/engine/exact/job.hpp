// One sum over every pair of two sets of rows, and the threads' schedule for its blocks.
//
// A worker has `run<kMirror>(rows, cols)`, which adds one block to the targets' sums and, if
// kMirror, to the sources' as well. Of a block of the points with themselves, it takes the pairs
// above the diagonal. Ranges start at multiples of its kGrain.
#pragma once

#include <atomic>

#include "engine/query.hpp"
#include "infra/parallel.hpp"

namespace itl::engine {

struct Range {
  Index begin, end;
};

// Points, their weights, and where their sums are added (the row `origin` first), if anywhere.
struct Side {
  const Columns& points;
  const Columns& weights;
  Columns* sums;
  Index origin = 0;

  Index rows() const { return points.rows(); }
  Index weight_columns() const { return std::max<Index>(weights.cols(), 1); }
};

struct Job {
  const Query& query;  // The two sides stand in for its targets.
  Side targets, sources;
  const Index* own = nullptr;  // Each target's number among the sources, where that differs.

  bool is_mirrored() const { return sources.sums; }
  bool is_self() const { return sources.sums == targets.sums; }
  Index terms() const { return length(query.terms); }
  Index own_source(Index target) const { return own ? own[target] : target; }
};

// Cuts rows into `count` ranges of whole grains, as evenly as that allows.
struct Blocks {
  Index rows, count, grain;

  Range operator[](Index block) const {
    const Index grains = ceil_div(rows, grain);
    return {std::min(rows, block * grains / count * grain),
            std::min(rows, (block + 1) * grains / count * grain)};
  }
};

// Sources per block: enough to repay a group's set-up, few enough to stay in the L2 cache.
inline Index block_size(const Columns& sources) {
  return sources.rows() >= 4096 && sources.cols() <= 128 ? 512 : 256;
}

template <class Worker>
void add_rows(Worker& worker, Range rows, const Columns& sources, Context& context) {
  const Index n = sources.rows(), size = round_up(block_size(sources), Worker::kGrain);
  for (Index j = 0; j < n; j += size) {
    if (j % (16 * size) == size) context.checkpoint();
    worker.template run<false>(rows, {j, std::min(j + size, n)});
  }
}

// Each block of sums receives its parts in the order of the rounds, whatever the thread count.
// Tasks come round by round, and a round has each block at most once.
template <class Worker>
void run_mirrored(const Job& job, const Worker& prototype, double cycles, Context& context) {
  const Index m = job.targets.rows(), n = job.sources.rows();
  const bool same = job.is_self();
  // Self-sums are a round-robin tournament: with an odd count, round h pairs h + t with h - t.
  const Index count = ceil_div(std::max(m, n), block_size(job.sources.points)) | same;
  const Index per_round = same ? count / 2 + 1 : count;
  const Blocks row_blocks{m, count, Worker::kGrain}, col_blocks{n, count, Worker::kGrain};
  std::vector<Worker> workers(context.workers(count * per_round, cycles), prototype);
  std::vector<std::atomic<Index>> rounds_done(2 * count);
  context.parallel_for(count * per_round, cycles, [&](Index task, int worker) {
    const Index round = task / per_round, t = task % per_round;
    const Index rows = (round + t) % count, cols = same ? (round + count - t) % count : t;
    auto &of_rows = rounds_done[rows], &of_cols = rounds_done[cols + (same ? 0 : count)];
    context.await(of_rows, round);
    context.await(of_cols, round);
    workers[worker].template run<true>(row_blocks[rows], col_blocks[cols]);
    of_rows.store(round + 1, std::memory_order_release);
    of_cols.store(round + 1, std::memory_order_release);
  });
}

template <class Worker>
void run_blocks(const Job& job, const Worker& prototype, double cycles, Context& context) {
  if (job.is_mirrored()) return run_mirrored(job, prototype, cycles, context);
  // At least 64 tasks where there are rows for them, for an even load.
  const Index m = job.targets.rows(), grain = Worker::kGrain;
  const Blocks blocks{m, std::max(ceil_div(m, 192), std::min<Index>(ceil_div(m, grain), 64)),
                      grain};
  std::vector<Worker> workers(context.workers(blocks.count, cycles), prototype);
  context.parallel_for(blocks.count, cycles, [&](Index task, int worker) {
    add_rows(workers[worker], blocks[task], job.sources.points, context);
  });
}

}  // namespace itl::engine
