// The terms that the likelihood asks of the engine, and their averages over the rows.
#pragma once

#include "bandwidth/derivatives.hpp"
#include "engine/query.hpp"
#include "engine/width.hpp"
#include "infra/simd.hpp"

namespace itl::bandwidth {

using engine::Factor, engine::RowBlock, engine::Shape, engine::Term, engine::Width;

// The plain sum, one term per entry of the scatter, then the products of those in pairs.
struct Moments {
  std::vector<Term> terms{Term{}};
  std::vector<std::pair<Index, Index>> pairs;  // The terms that each product multiplies.
  std::vector<double> at_identity;             // Each term's value where z zᵀ = I.

  Moments(const Width& width, Derivatives wanted) {
    at_identity.push_back(1);
    if (wanted == Derivatives::kNone) return;
    if (width.shape == Shape::kScalar || width.dims == 1) {
      terms.push_back({{Factor::kRadius, 0}, {}});
    } else {
      for (Index a = 0; a < width.dims; ++a) {
        if (width.shape == Shape::kDiagonal) terms.push_back({{Factor::kSquare, a}, {}});
        for (Index b = 0; width.shape == Shape::kFull && b <= a; ++b) {
          terms.push_back({{Factor::kDifference, a}, {Factor::kDifference, b}});
        }
      }
    }
    for (Index t = 1; t < length(terms); ++t) {
      const auto& [f, g] = terms[t];
      at_identity.push_back(f.kind == Factor::kRadius ? width.dims
                                                      : f.kind == Factor::kSquare || f == g);
    }
    for (Index a = 1, end = length(terms); wanted == Derivatives::kHessian && a < end; ++a) {
      for (Index b = 1; b <= a; ++b) {
        terms.push_back({terms[a].first, terms[b].first});
        pairs.emplace_back(a, b);
        at_identity.push_back(at_identity[a] * at_identity[b]);
      }
    }
  }

  // The plain sum, and z itself.
  explicit Moments(Index dims) : at_identity(dims + 1, 0.0) {
    at_identity[0] = 1;
    for (Index a = 0; a < dims; ++a) terms.push_back({{Factor::kDifference, a}, {}});
  }

  Index first_pair() const { return length(terms) - length(pairs); }
};

// Weighted totals over the rows: of the log of the plain sum, of each scatter term over the plain
// sum, and of the covariance of each pair; then the background's share, and the rows that it sets
// aside.
class Totals final : public engine::Sink {
 public:
  struct Means {
    std::vector<double> terms;
    double background, share_aside, rows_aside;
  };

  // `background` is in the units of the plain sums, as its base-2 logarithm.
  Totals(const Moments& moments, const Columns& weights, const Columns& twins, double background)
      : moments_(moments),
        weights_(weights.cols() ? weights.col(0) : nullptr),
        twins_(twins.cols() ? twins.col(0) : nullptr),
        background_(background),
        size_(length(moments.terms)),
        stride_(round_up(size_ + kExtras, kMaxLanes)) {}

  // Also gives each row's sums over its whole density, term by term, and then that density's log.
  void keep_rows(Columns& rows) { rows_ = &rows; }

  void open(Index tasks) override {
    first_part_ = length(parts_);
    parts_.resize(first_part_ + tasks * stride_, 0.0);
  }

  void take(Index task, const RowBlock& block) override {
    double* part = &parts_[first_part_ + task * stride_];
    for (Index begin = 0; begin < block.count; begin += kBand) {
      const auto add =
          twins_ || background_ > -kInfinity ? &Totals::add_band<true> : &Totals::add_band<false>;
      (this->*add)(block, begin, std::min(kBand, block.count - begin), part);
    }
  }

  Means means(Index rows) const {
    std::vector<double> totals(size_ + kExtras, 0.0);
    for (Index start = 0; start < length(parts_); start += stride_) {
      for (Index t = 0; t < length(totals); ++t) totals[t] += parts_[start + t];
    }
    for (double& total : totals) total /= rows;
    const double* extra = &totals[size_];
    return {{totals.begin(), totals.begin() + size_},
            extra[kBackground],
            extra[kShareAside],
            extra[kRowsAside]};
  }

 private:
  enum Extra { kBackground, kShareAside, kRowsAside, kExtras };
  using Vec = simd::Vec;
  static constexpr Index kBand = 512, kLanes = simd::kLanes;

  template <bool kGuarded>
  void add_band(const RowBlock& block, Index begin, Index count, double* part) const {
    alignas(Vec) double weight[kBand], inverse[kBand], twin[kBand], background[kBand], logs[kBand];
    for (Index i = 0; weights_ && i < count; ++i) weight[i] = weights_[block.row(begin + i)];
    for (Index i = 0; twins_ && i < count; ++i) twin[i] = twins_[block.row(begin + i)];
    const auto load = [&](Index t, Index i) { return simd::load(block.term(t) + begin + i); };
    const auto total = [&](auto value_at) {
      Vec sum{};
      const auto weighted = [&](Index i) {
        return weights_ ? simd::load(weight + i) * value_at(i) : value_at(i);
      };
      Index i = 0;
      for (; i + kLanes <= count; i += kLanes) sum += weighted(i);
      if (i < count) sum += simd::first_lanes(count - i) ? weighted(i) : Vec{};
      return simd::sum(sum);
    };
    const Vec plain_background = simd::exp2(simd::broadcast(background_));
    Vec rows_aside{};
    part[0] += total([&](Index i) {
      Vec sum = load(0, i),
          exponent = block.exponents ? simd::load(block.exponents + begin + i) : Vec{};
      Vec scale = simd::broadcast(1), level = plain_background;
      if (kGuarded) {
        Vec twins = twins_ ? simd::load(twin + i) : Vec{};
        if (block.exponents) {
          // The three parts of the sum are brought to the unit of the largest.
          const Vec unit =
              simd::max(exponent, twins > 0 ? simd::broadcast(std::max(background_, 0.0))
                                            : simd::broadcast(background_));
          scale = simd::exp2(exponent - unit);
          level = simd::exp2(background_ - unit);
          twins *= simd::exp2(-simd::max(unit, Vec{}));
          exponent = unit;
        }
        sum = simd::max(sum, Vec{}) * scale + twins + level;
      }
      const Vec reciprocal = 1.0 / sum, log = simd::log(sum);
      simd::store(inverse + i, kGuarded ? scale * reciprocal : reciprocal);
      if (kGuarded) {
        simd::store(background + i, level * reciprocal);
        rows_aside += (simd::first_lanes(count - i) & (level * reciprocal > 0.5))
                          ? simd::broadcast(1)
                          : Vec{};
      }
      const Vec whole = block.exponents ? log + kLn2 * exponent : log;
      simd::store(logs + i, whole);
      return whole;
    });
    for (Index t = 0; rows_ && t <= size_; ++t) {
      for (Index i = 0; i < count; ++i) {
        (*rows_)(block.row(begin + i), t) =
            t < size_ ? block.term(t)[begin + i] * inverse[i] : logs[i];
      }
    }
    if (kGuarded) {
      part[size_ + kBackground] += total([&](Index i) { return simd::load(background + i); });
      part[size_ + kRowsAside] += simd::sum(rows_aside);
      part[size_ + kShareAside] += simd::sum(rows_aside) == 0 ? 0 : total([&](Index i) {
        return simd::load(background + i) > 0.5 ? simd::broadcast(1) : Vec{};
      });
    }
    const double* at_identity = moments_.at_identity.data();
    const auto mean = [&](Index t, Index i) {
      const Vec own = load(t, i) * simd::load(inverse + i);
      return kGuarded ? own + at_identity[t] * simd::load(background + i) : own;
    };
    const Index first_pair = moments_.first_pair();
    for (Index t = 1; t < first_pair; ++t) part[t] += total([&](Index i) { return mean(t, i); });
    for (Index t = first_pair; t < size_; ++t) {
      const Index a = moments_.pairs[t - first_pair].first,
                  b = moments_.pairs[t - first_pair].second;
      part[t] += total([&](Index i) { return mean(t, i) - mean(a, i) * mean(b, i); });
    }
  }

  const Moments& moments_;
  const double *weights_, *twins_;
  double background_;
  Index size_, stride_;
  Index first_part_ = 0;
  Buffer<double> parts_;
  Columns* rows_ = nullptr;
};

}  // namespace itl::bandwidth
