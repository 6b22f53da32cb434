// Blocks of pairs from their differences, which cost no digits wherever the rows lie.
#pragma once

#include "engine/exact/job.hpp"
#include "engine/pair_loop.hpp"

namespace itl::engine {

class DifferenceWorker {
 public:
  static constexpr Index kGrain = 32;

  explicit DifferenceWorker(const Job& job) : job_(job), loop_(job.query) {}

  template <bool kMirror>
  void run(Range rows, Range cols) {
    const bool triangle = job_.is_self() && rows.begin == cols.begin;
    const bool leaves_own_out = !kMirror && job_.query.leave_one_out;
    const Columns& targets = job_.targets.points;
    for_each_group(rows.end - rows.begin, [&](Index offset, auto size) {
      constexpr int R = decltype(size)::value;
      const Index i = rows.begin + offset;
      for (int r = 0; r < R; ++r) loop_.set_target(r, targets.col(0) + i + r, targets.stride());
      for (Index j = triangle ? i - i % simd::kLanes : cols.begin; j < cols.end; j += kTile) {
        const Tile tile(job_.sources.points, j, std::min(j + kTile, cols.end));
        if (loop_.needs_radius()) {
          loop_.compute<R, true, true>(tile);
        } else {
          loop_.compute<R, false, true>(tile);
        }
        for (int r = 0; r < R; ++r) {
          const Index own = job_.own_source(i + r) - j;
          PairLoop::blank_outside(loop_.kernel(r), triangle ? own + 1 : 0, tile.count, 0);
          if (leaves_own_out && 0 <= own && own < tile.count) loop_.kernel(r)[own] = 0;
        }
        reduce<R, kMirror>(tile, i, j);
      }
    });
  }

 private:
  template <int R, bool kMirror>
  void reduce(const Tile& tile, Index i, Index j) {
    const auto weights_of = [](const Side& side, Index c, Index row) {
      return side.weights.cols() ? side.weights.col(c) + row : PairLoop::ones();
    };
    const Side &targets = job_.targets, &sources = job_.sources;
    for (Index c = 0; c < sources.weight_columns(); ++c) {
      Accumulators into{weights_of(sources, c, j), {}, targets.sums->stride()};
      for (int r = 0; r < R; ++r) {
        into.rows[r] = targets.sums->col(c * job_.terms()) + (i + r - targets.origin);
      }
      if (kMirror) {
        into.target_weights = weights_of(targets, c, i);
        into.mirrored = sources.sums->col(c * job_.terms()) + j;
        into.mirrored_stride = sources.sums->stride();
      }
      loop_.reduce<R, kMirror>(tile, into);
    }
  }

  Job job_;
  PairLoop loop_;
};

}  // namespace itl::engine
