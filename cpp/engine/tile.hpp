// The pair loop: a few targets against one tile of sources. Every direct sum runs through it.
//
// A tile passes through stages that meet in L1 buffers: exponents, kernel values, then one
// reduction per term. Differences are taken before any scaling, so offsets cost no digits.
#pragma once

#include <algorithm>
#include <type_traits>
#include <vector>

#include "engine/query.hpp"
#include "infra/simd.hpp"

namespace itl {

inline constexpr Index kTile = 256;  // Sources per tile.
inline constexpr int kGroup = 4;     // Targets that share each load of a source.

// Inside a tile, differences are scaled so that the kernel is 2^-(sum of squares).
inline constexpr double kTileUnit = 0.8493218002880191;  // sqrt(log2(e) / 2)

// Calls body(first, size) over `count` targets in groups, with the size as a compile-time constant.
template <class Body>
ITL_INLINE void for_each_group(Index count, Body body) {
  Index first = 0;
  for (; first + kGroup <= count; first += kGroup) {
    body(first, std::integral_constant<int, kGroup>{});
  }
  for (; first < count; ++first) body(first, std::integral_constant<int, 1>{});
}

// Up to kTile consecutive sources.
struct Tile {
  const double* points;
  Index stride;
  Index count;

  Tile(const Columns& sources, Index begin, Index end)
      : points(sources.col(0) + begin), stride(sources.stride()), count(end - begin) {}
};

// Where one column of weights enters a tile's sums, and where those sums are added.
struct Accumulators {
  const double* weights;  // The tile's.
  double* rows[kGroup];   // Term t of target r goes to rows[r][t * row_stride].
  Index row_stride;
  // For pairs visited once: the targets' weights, and the sources' own sums. Null otherwise.
  const double* target_weights = nullptr;
  double* mirrored = nullptr;
  Index mirrored_stride = 0;
};

// One thread's pair loop, with its buffers.
class PairLoop {
  using Vec = simd::Vec;
  static constexpr Index kLanes = simd::kLanes;
  static constexpr Index kPlane = kGroup * kTile;
  // Factors are held finite, so that a kernel value of 0 always silences them.
  static constexpr double kHuge = std::numeric_limits<double>::max();

 public:
  explicit PairLoop(const Query& query);

  Index dims() const { return dims_; }
  const double* scales() const { return scales_.data(); }
  bool needs_radius() const { return needs_radius_; }
  double* exponents(int r) { return planes_.data() + r * kTile; }
  double* kernel(int r) { return planes_.data() + kPlane + r * kTile; }

  void set_target(int r, const double* point, Index stride) {
    for (Index a = 0; a < dims_; ++a) targets_[a * kGroup + r] = point[a * stride];
  }

  // Fills exponents() if kKeep, and kernel() if kRaise.
  template <int R, bool kKeep, bool kRaise>
  void compute(const Tile& tile) {
    Index j = 0;
    for (; j + kLanes < tile.count; j += 2 * kLanes) compute_block<R, 2, kKeep, kRaise>(tile, j);
    if (j < tile.count) compute_block<R, 1, kKeep, kRaise>(tile, j);
  }

  // Sets line[j] to `value` outside begin <= j < end, up to the end of the last vector.
  static ITL_INLINE void blank_outside(double* line, Index begin, Index end, double value) {
    const Vec blank = simd::broadcast(value);
    for (Index j = 0; j < begin; j += kLanes) {
      simd::store(line + j, simd::first_lanes(begin - j) ? blank : simd::load(line + j));
    }
    if (const Index tail = end % kLanes) {
      double* last = line + end - tail;
      simd::store(last, simd::first_lanes(tail) ? simd::load(last) : blank);
    }
  }

  // Adds every term's sum over kernel().
  template <int R, bool kMirror>
  void reduce(const Tile& tile, const Accumulators& into) {
    for (Index t = 0; t < length(steps_); ++t) {
      const Step& step = steps_[t];
      for (int f = 0; f < step.factors; ++f) {
        if (step.fill[f]) fill_factor<R>(tile, step.factor[f], plane(step.plane[f]));
      }
      if (step.factors == 0) {
        reduce_term<R, kMirror, 0>(tile.count, step, t, into);
      } else if (step.factors == 1) {
        reduce_term<R, kMirror, 1>(tile.count, step, t, into);
      } else {
        reduce_term<R, kMirror, 2>(tile.count, step, t, into);
      }
    }
  }

  // kTile ones, and kTile zeros: the weights of unweighted sources, and their logarithms.
  static const double* ones();
  static const double* zeros();

 private:
  // One term: which planes hold its factors, and which of those it is the first to need.
  struct Step {
    int factors = 0;
    Factor factor[2];
    Index plane[2] = {0, 0};
    bool fill[2] = {false, false};
    double unit = 1;    // From the tile's units to the term's.
    double parity = 1;  // Its sign when target and source swap.
  };

  double* plane(Index number) { return planes_.data() + number * kPlane; }

  template <int R, int W, bool kKeep, bool kRaise>
  ITL_INLINE void compute_block(const Tile& tile, Index j) {
    Vec exponent[R][W] = {};
    const double* column = tile.points + j;
    const double* target = targets_.data();
    Index a = 0;
    do {
      const double scale = scales_[a];
      for (int w = 0; w < W; ++w) {
        const Vec source = simd::load(column + w * kLanes);
        for (int r = 0; r < R; ++r) {
          const Vec z = (target[r] - source) * scale;
          exponent[r][w] -= z * z;
        }
      }
      column += tile.stride;
      target += kGroup;
    } while (++a < dims_);
    double* const out = planes_.data() + j;
#pragma GCC unroll 8
    for (int k = 0; k < R * W; ++k) {
      const Vec value = exponent[k / W][k % W];
      double* place = out + k / W * kTile + k % W * kLanes;
      if (kKeep) simd::store(place, simd::max(value, simd::broadcast(-kHuge)));
      if (kRaise) simd::store(place + kPlane, simd::exp2(value));
    }
  }

  template <int R>
  void fill_factor(const Tile& tile, Factor factor, double* out) {
    const double* column = tile.points + factor.axis * tile.stride;
    const double scale = scales_[factor.axis];
    const bool square = factor.kind == Factor::kSquare;
    const Vec huge = simd::broadcast(kHuge);
    double target[R];
    std::copy_n(&targets_[factor.axis * kGroup], R, target);
    for (Index j = 0, count = tile.count; j < count; j += kLanes) {
      const Vec source = simd::load(column + j);
      for (int r = 0; r < R; ++r) {
        const Vec z = (target[r] - source) * scale;
        simd::store(out + r * kTile + j, simd::min(square ? z * z : simd::max(z, -huge), huge));
      }
    }
  }

  template <int R, bool kMirror, int kFactors>
  ITL_INLINE void reduce_term(Index count, const Step& step, Index t, const Accumulators& into) {
    const double* values = kernel(0);
    const double* first = plane(step.plane[0]);
    const double* second = plane(step.plane[1]);
    const double* weights = into.weights;
    double* mirrored = kMirror ? into.mirrored + t * into.mirrored_stride : nullptr;
    Vec sums[R] = {};
    Vec back[R] = {};
    for (int r = 0; kMirror && r < R; ++r) {
      back[r] = simd::broadcast(into.target_weights[r] * (step.unit * step.parity));
    }
    for (Index j = 0; j < count; j += kLanes) {
      const Vec weight = simd::load(weights + j);
      Vec column = kMirror ? simd::load(mirrored + j) : Vec{};
      for (int r = 0; r < R; ++r) {
        Vec value = simd::load(values + r * kTile + j);
        if (kFactors > 0) value *= simd::load(first + r * kTile + j);
        if (kFactors > 1) value *= simd::load(second + r * kTile + j);
        sums[r] += value * weight;
        if (kMirror) column += value * back[r];
      }
      if (kMirror) simd::store(mirrored + j, column);
    }
    for (int r = 0; r < R; ++r) into.rows[r][t * into.row_stride] += simd::sum(sums[r]) * step.unit;
  }

  Index dims_;
  bool needs_radius_ = false;
  std::vector<double> scales_;
  std::vector<double> targets_;  // [axis][r]
  std::vector<Step> steps_;
  Buffer<double> planes_;  // Exponents, kernel values, then factors; each [r][j].
};

}  // namespace itl
