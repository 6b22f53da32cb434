// Blocks of pairs from the inner products of framed rows, in either precision.
//
// A group of targets meets a tile of sources in two stages: their kernel values go to an L1 buffer,
// and each term is then one pass over it.
#pragma once

#include <array>

#include "engine/exact/framed_rows.hpp"

namespace itl::engine {

template <class Scalar>
class ProductWorker {
  using Rows = FramedRows<Scalar>;
  using Vec = decltype(simd::load(static_cast<const Scalar*>(nullptr)));
  static constexpr Index kWide = Rows::kWide, kPanel = Rows::kPanel;
  static constexpr int kTargets = std::max(simd::kLanes, 4);  // In a group.
  static constexpr Index kSources = kTilePanels * kPanel;     // In a tile, at most.
  static constexpr Index kCachedBytes = 1 << 18;              // A tile stays in the L2 cache.

 public:
  static constexpr Index kGrain = kPanel;

  ProductWorker(const Job& job, const Rows& targets, const Rows& sources)
      : job_(job),
        targets_(targets),
        sources_(sources),
        dims_(job.sources.points.cols()),
        tile_(kPanel * std::clamp<Index>(kCachedBytes / sizeof(Scalar) / sources.panel_size(), 1,
                                         kTilePanels)),
        planes_(kPlanes * kTargets * kSources),
        mirrored_(job.is_mirrored() ? job.sources.sums->cols() * tile_ : 0, Scalar{}) {
    for (const Term& term : job.query.terms) {
      double unit = Rows::kSingle ? 1 / simd::kSingleGain : 1, parity = 1;
      for (const Factor& factor : {term.first, term.second}) {
        if (factor.kind == Factor::kDifference) unit /= kFrameUnit, parity = -parity;
        if (factor.kind == Factor::kSquare) unit /= kLog2E;
        if (factor.kind == Factor::kRadius) unit /= -kLog2E / 2, keeps_exponents_ = true;
      }
      units_.push_back(unit);
      mirrored_units_.push_back(unit * parity);
    }
  }

  template <bool kMirror>
  void run(Range rows, Range cols) {
    const bool triangle = job_.is_self() && rows.begin == cols.begin;
    const Index tiles = ceil_div(cols.end - cols.begin, tile_);
    for (Index t = 0; t < tiles; ++t) {
      const Range part = Blocks{cols.end - cols.begin, tiles, kPanel}[t];
      const Range tile{cols.begin + part.begin, cols.begin + part.end};
      const Index end = triangle ? tile.end : rows.end;
      for (Index i = rows.begin, groups = 1; i < end; i += kTargets, ++groups) {
        const Index j = std::max(tile.begin, triangle ? i - i % kPanel : 0);
        const Place at{i, j, j - tile.begin, round_up(tile.end - j, kPanel)};
        compute(at);
        if (triangle || (!kMirror && job_.query.leave_one_out)) blank(at, triangle);
        for (Index c = 0; c < job_.sources.weight_columns(); ++c) reduce<kMirror>(at, c);
        if (kMirror && (groups % kGroupsPerSum == 0 || i + kTargets >= end)) hand_over(tile);
      }
    }
  }

 private:
  enum Plane { kKernel, kExponent, kForwards, kBackwards, kPlanes };  // Each [target][source].

  // The first target and source, that source's place in its tile, and the number of sources.
  struct Place {
    Index target, source, offset, count;
  };

  Scalar* plane(Plane which) { return planes_.data() + which * kTargets * kSources; }

  template <int kCount, class Body>
  static ITL_INLINE void unrolled(Body body) {
#pragma GCC unroll 24
    for (int k = 0; k < kCount; ++k) body(k);
  }

  static ITL_INLINE Vec power(Vec exponent) {
    if constexpr (Rows::kSingle) {
      return simd::gained_exp2(exponent);
    } else {
      return simd::exp2(exponent);
    }
  }

  void compute(const Place& at) {
    constexpr int kVectors = kTargets * kPanelVectors;
    const Index dims = dims_, last = (dims - 1) / kAxesPerSum * kAxesPerSum;
    const bool keep = keeps_exponents_;
    const Scalar *group = targets_.row(at.target), *panel = sources_.row(at.source);
    Scalar *exponents = plane(kExponent), *kernel = plane(kKernel);
    for (Index j = 0; j < at.count; j += kPanel, panel += (dims + 1) * kPanel) {
      const auto place = [j](int k) {
        return k / kPanelVectors * kSources + j + k % kPanelVectors * kWide;
      };
      for (Index first = 0; first <= last; first += kAxesPerSum) {
        Vec sums[kVectors];
        const auto product = [=](Index a, int k) __attribute__((always_inline)) {
          return group[a * kPanel + k / kPanelVectors] *
                 simd::load(panel + a * kPanel + k % kPanelVectors * kWide);
        };
        unrolled<kVectors>([&](int k) { sums[k] = product(first, k); });
        for (Index a = first + 1, end = std::min(first + kAxesPerSum, dims); a < end; ++a) {
          unrolled<kVectors>([&](int k) { sums[k] += product(a, k); });
        }
        if (first == 0) {
          unrolled<kVectors>([&](int k) {
            sums[k] += group[dims * kPanel + k / kPanelVectors] +
                       simd::load(panel + dims * kPanel + k % kPanelVectors * kWide);
          });
        } else {
          unrolled<kVectors>([&](int k) { sums[k] += simd::load(exponents + place(k)); });
        }
        if (first < last || keep) {
          unrolled<kVectors>([&](int k) { simd::store(exponents + place(k), sums[k]); });
        }
        if (first == last) {
          unrolled<kVectors>([&](int k) { simd::store(kernel + place(k), power(sums[k])); });
        }
      }
    }
  }

  // Takes out each target's pair with itself, and in a triangle those before it too.
  void blank(const Place& at, bool triangle) {
    for (Index r = 0; r < std::min<Index>(kTargets, job_.targets.rows() - at.target); ++r) {
      const Index own = job_.own_source(at.target + r) - at.source;
      if (own < 0 || own >= at.count) continue;
      Scalar* line = plane(kKernel) + r * kSources;
      std::fill(line + (triangle ? 0 : own), line + own + 1, Scalar{});
    }
  }

  template <bool kMirror>
  void reduce(const Place& at, Index column) {
    const Scalar* kernel = plane(kKernel);
    const Scalar* weights = sources_.weights(column) + at.source;
    const Scalar* own = kMirror ? targets_.weights(column) + at.target : nullptr;
    const auto of = [](const Scalar* values) {
      return [values](int r, Index j) { return simd::load(values + r * kSources + j); };
    };
    const auto of_source = [weights](int, Index j) { return simd::load(weights + j); };
    const auto of_target = [own](int r, Index) { return own[r]; };
    add_term<kMirror>(at, column, 0, of_source, of_target,
                      [=](int r, Index j, Index) { return of(kernel)(r, j); });
    if (job_.terms() == 1) return;

    const auto weighted = [&](const Side& side, Plane into, auto weight) {
      if (side.weights.cols() == 0) return of(kernel);
      for (Index j = 0; j < at.count; j += kWide) {
        unrolled<kTargets>([&](int r) {
          simd::store(plane(into) + r * kSources + j, of(kernel)(r, j) * weight(r, j));
        });
      }
      return of(plane(into));
    };
    const auto forwards = weighted(job_.sources, kForwards, of_source);
    const auto backwards = kMirror ? weighted(job_.targets, kBackwards, of_target) : forwards;
    const bool has_weights = job_.sources.weights.cols() || job_.targets.weights.cols();
    for (Index t = 1; t < job_.terms(); ++t) {
      const Term& term = job_.query.terms[t];
      with_factor(at, term.first, [&](auto first) {
        if (term.second.kind == Factor::kOne) {
          // Without weights, both directions share each load.
          if (kMirror && !has_weights)
            return add_term<kMirror>(at, column, t, forwards, forwards, first);
          return add_term<kMirror>(at, column, t, forwards, backwards, first);
        }
        with_factor(at, term.second, [&](auto second) {
          add_term<kMirror>(at, column, t, forwards, backwards, [=](int r, Index j, Index k) {
            return first(r, j, k) * second(r, j, k);
          });
        });
      });
    }
  }

  // Calls use(factor), where factor(r, j, k) is its value for target r and the sources from j on,
  // which stand at k in their panels.
  template <class Use>
  ITL_INLINE void with_factor(const Place& at, Factor factor, Use use) {
    if (factor.kind == Factor::kOne) return use([](int, Index, Index) { return Vec{} + 1; });
    if (factor.kind == Factor::kRadius) {
      const Scalar* exponents = plane(kExponent);
      // The rows that fill a panel are held where a product of two radii stays finite.
      return use([=](int r, Index j, Index) {
        const Vec exponent = simd::load(exponents + r * kSources + j);
        return exponent > Scalar{-1e4} ? exponent : Vec{};
      });
    }
    std::array<Scalar, kTargets> group;
    std::copy_n(targets_.row(at.target) + factor.axis * kPanel, kTargets, group.begin());
    const Scalar* sources = sources_.row(at.source) + factor.axis * kPanel;
    const auto z = [=](int r, Index, Index k) { return group[r] - simd::load(sources + k); };
    if (factor.kind == Factor::kDifference) return use(z);
    use([=](int r, Index j, Index k) { return z(r, j, k) * z(r, j, k); });
  }

  // Adds value * forwards to the targets' sums of one term, and value * backwards to the sources'.
  template <bool kMirror, class Forwards, class Backwards, class Value>
  ITL_INLINE void add_term(const Place& at, Index column, Index term, Forwards forwards,
                           Backwards backwards, Value value) {
    const Index number = column * job_.terms() + term, count = at.count;
    const Index step = sources_.panel_size();
    Scalar* __restrict mirrored = kMirror ? &mirrored_[number * tile_ + at.offset] : nullptr;
    Vec sums[kTargets] = {};
    for (Index first = 0, panel = 0; first < count; first += kPanel, panel += step) {
      unrolled<kPanelVectors>([&](int w) __attribute__((always_inline)) {
        const Index j = first + w * kWide;
        Vec back[2] = {};  // Two short chains of additions, in place of a long one.
        unrolled<kTargets>([&](int r) __attribute__((always_inline)) {
          const Vec factor = value(r, j, panel + w * kWide);
          sums[r] += factor * forwards(r, j);
          if (kMirror) back[r % 2] += factor * backwards(r, j);
        });
        if (kMirror) simd::store(mirrored + j, simd::load(mirrored + j) + (back[0] + back[1]));
      });
    }
    simd::Vec wide[kTargets];
    unrolled<kTargets>([&](int r) { wide[r] = simd::folded(sums[r]); });
    double* out = job_.targets.sums->col(number) + at.target;
    const double unit = units_[term] * sources_.weight_unit(column);
    for (int r = 0; r < kTargets; r += simd::kLanes) {
      simd::store(out + r, simd::load(out + r) + simd::sums_of(wide + r) * unit);
    }
  }

  // Moves the sources' sums into float64.
  void hand_over(Range tile) {
    for (Index number = 0; number < job_.sources.sums->cols(); ++number) {
      const Index terms = job_.terms();
      const double unit = mirrored_units_[number % terms] * targets_.weight_unit(number / terms);
      double* out = job_.sources.sums->col(number) + tile.begin;
      Scalar* held = &mirrored_[number * tile_];
      for (Index j = 0; j < tile.end - tile.begin; ++j) out[j] += held[j] * unit;
      std::fill_n(held, round_up(tile.end - tile.begin, kPanel), Scalar{});
    }
  }

  Job job_;
  const Rows &targets_, &sources_;
  Index dims_, tile_;
  bool keeps_exponents_ = false;
  Vector units_, mirrored_units_;  // From the frame's units to each term's.
  Buffer<Scalar> planes_;
  Buffer<Scalar> mirrored_;  // [weight column][term][source of the tile]
};

}  // namespace itl::engine
