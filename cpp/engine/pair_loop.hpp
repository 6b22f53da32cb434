// The pair loop: a few targets against one tile of sources. Every direct sum runs through it.
//
// A tile passes through stages that meet in L1 buffers: exponents, kernel values, then one
// reduction per term. Differences are taken before any scaling, so offsets cost no digits.
#pragma once

#include <algorithm>
#include <array>
#include <type_traits>
#include <vector>

#include "engine/query.hpp"
#include "infra/simd.hpp"

namespace itl::engine {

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
      const auto add = [&](auto times_factors) {
        reduce_term<R, kMirror>(tile.count, step, t, into, times_factors);
      };
      if (step.factors == 0) {
        add([](Vec value, int, Index) { return value; });
        continue;
      }
      if (step.is_unshared) {
        with_factor<R>(tile, step.factor[0], [&](auto factor) {
          add([=](Vec value, int r, Index j) { return value * factor(r, j); });
        });
        continue;
      }
      for (int f = 0; f < step.factors; ++f) {
        if (step.fill[f]) fill_factor<R>(tile, step.factor[f], plane(step.plane[f]));
      }
      const auto times = [this](Index number) {
        return [held = plane(number)](Vec value, int r, Index j) {
          return value * simd::load(held + r * kTile + j);
        };
      };
      const auto first = times(step.plane[0]), second = times(step.plane[1]);
      if (step.factors == 1) {
        add(first);
      } else {
        add([=](Vec value, int r, Index j) { return second(first(value, r, j), r, j); });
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
    bool is_unshared = false;  // Its one factor is needed nowhere else, and so is never stored.
    double unit = 1;           // From the tile's units to the term's.
    double parity = 1;         // Its sign when target and source swap.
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

  // Calls use(factor), where factor(r, j) is its value for target r and the sources from j on.
  template <int R, class Use>
  ITL_INLINE void with_factor(const Tile& tile, Factor factor, Use use) const {
    const double* column = tile.points + factor.axis * tile.stride;
    const double scale = scales_[factor.axis];
    std::array<double, R> target;
    std::copy_n(&targets_[factor.axis * kGroup], R, target.begin());
    const auto z = [=](int r, Index j) { return (target[r] - simd::load(column + j)) * scale; };
    const Vec huge = simd::broadcast(kHuge);
    if (factor.kind == Factor::kSquare) {
      use([=](int r, Index j) { return simd::min(z(r, j) * z(r, j), huge); });
    } else {
      use([=](int r, Index j) { return simd::min(simd::max(z(r, j), -huge), huge); });
    }
  }

  template <int R>
  void fill_factor(const Tile& tile, Factor factor, double* out) {
    with_factor<R>(tile, factor, [out, count = tile.count](auto value_at) {
      for (Index j = 0; j < count; j += kLanes) {
        Vec values[R];
        for (int r = 0; r < R; ++r) values[r] = value_at(r, j);
        for (int r = 0; r < R; ++r) simd::store(out + r * kTile + j, values[r]);
      }
    });
  }

  template <int R, bool kMirror, class TimesFactors>
  ITL_INLINE void reduce_term(Index count, const Step& step, Index t, const Accumulators& into,
                              TimesFactors times_factors) {
    const double* values = kernel(0);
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
        const Vec value = times_factors(simd::load(values + r * kTile + j), r, j);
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

}  // namespace itl::engine
