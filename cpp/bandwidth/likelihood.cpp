#include "bandwidth/likelihood.hpp"

#include <cmath>

#include "engine/grid/cells.hpp"
#include "infra/simd.hpp"
#include "reflection/folded_sums.hpp"
#include "stats/scale.hpp"

namespace itl::bandwidth {
namespace {

using engine::Engine, engine::Factor, engine::Query, engine::RowBlock, engine::Term;
using simd::kLanes;
using simd::Vec;

Columns with_mean_one(Columns weights) {
  if (weights.cols() == 0) return weights;
  double* w = weights.col(0);
  const Index n = weights.rows();
  const double largest = *std::max_element(w, w + n);
  double total = 0;
  for (Index i = 0; i < n; ++i) total += w[i] /= largest;
  // No weight may vanish: a heavy row needs the others to have a density at all.
  for (Index i = 0; i < n; ++i) w[i] = std::max(w[i] * (n / total), 1e-300);
  return weights;
}

Columns as_weights(Columns shares, const Columns& weights) {
  for (Index i = 0; shares.cols() && i < shares.rows(); ++i) shares(i, 0) *= weights(i, 0);
  return shares;
}

double mean_log_others(const Columns& weights, const Columns& twins, Index n) {
  if (weights.cols() == 0) return std::log(n - 1.0);
  const double* w = weights.col(0);
  // n - w cancels for a row that outweighs the rest, so the heaviest has its own sum.
  const Index heaviest = std::max_element(w, w + n) - w;
  Vec logs{}, rest{};
  for (Index i = 0; i < n; i += kLanes) {
    Vec weight = simd::load(w + i);
    if (i <= heaviest && heaviest < i + kLanes) weight[heaviest - i] = 0;
    const Vec own = twins.cols() ? weight - simd::load(twins.col(0) + i) : weight;
    logs += weight * simd::log(static_cast<double>(n) - own);
    rest += weight;
  }
  const double others = simd::sum(rest) + (twins.cols() ? twins(heaviest, 0) : 0);
  return (simd::sum(logs) + w[heaviest] * std::log(others)) / n;
}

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

  Index first_pair() const { return length(terms) - length(pairs); }
};

// Weighted totals over the rows: of the log of the plain sum, of each scatter term over the plain
// sum, and of the covariance of each pair; then the entries of `Extra`.
class Totals final : public engine::Sink {
 public:
  enum Extra { kBackground, kShareAside, kRowsAside, kExtras };

  // `background` is in the units of the plain sums, as its base-2 logarithm.
  Totals(const Moments& moments, const Columns& weights, const Columns& twins, double background)
      : moments_(moments),
        weights_(weights.cols() ? weights.col(0) : nullptr),
        twins_(twins.cols() ? twins.col(0) : nullptr),
        background_(background),
        size_(length(moments.terms)),
        stride_(round_up(size_ + kExtras, kMaxLanes)) {}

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

  std::vector<double> means(Index rows) const {
    std::vector<double> totals(size_ + kExtras, 0.0);
    for (Index start = 0; start < length(parts_); start += stride_) {
      for (Index t = 0; t < length(totals); ++t) totals[t] += parts_[start + t];
    }
    for (double& total : totals) total /= rows;
    return totals;
  }

 private:
  static constexpr Index kBand = 512;

  template <bool kGuarded>
  void add_band(const RowBlock& block, Index begin, Index count, double* part) const {
    alignas(Vec) double weight[kBand], inverse[kBand], twin[kBand], background[kBand];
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
      return block.exponents ? log + kLn2 * exponent : log;
    });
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
};

}  // namespace

Likelihood::Likelihood(Columns points, Columns weights, SumOptions options, Bounds bounds,
                       Columns twins)
    : engine_(std::move(points), with_mean_one(std::move(weights)), true),
      options_(std::move(options)),
      bounds_(std::move(bounds)),
      twins_(as_weights(std::move(twins), engine_.weights())),
      mean_log_others_(mean_log_others(engine_.weights(), twins_, engine_.points().rows())) {}

Evaluation Likelihood::evaluate(const Width& width, Derivatives wanted, Context& context,
                                double rtol) const {
  return with_pull(width, sum_over_pairs(width, wanted, rtol, false, context));
}

Evaluation Likelihood::with_pull(const Width& width, Evaluation at) const {
  if (pull_share_ == 0) return at;
  const double share = pull_share_ / (1 + pull_share_);
  at.value *= 1 - share;
  at.scatter = scaled(std::move(at.scatter), 1 - share);
  at.hessian = scaled(std::move(at.hessian), 1 - share);
  for (Index a = 0; a < width.dims; ++a) {
    const Index k = width.diagonal_index(a);
    const double excess = std::log(width.diagonal(a)) - std::log(wanted_.diagonal(a));
    const double slope = std::tanh(excess);
    at.value -= share * (std::abs(excess) - std::log1p(std::abs(slope)));
    if (!at.scatter.empty() && (a == 0 || k > 0)) at.scatter[k] += share * (1 - slope);
    if (!at.hessian.empty())
      at.hessian[k * (length(width.values) + 1)] -= share * (1 - slope * slope);
  }
  return at;
}

Evaluation Likelihood::evaluate_scatter(const Width& width, Context& context) const {
  // Below this, the error that the grid allows in the scatter is over 20 rtol of it.
  constexpr double kSmallScatter = 0.05;
  const Evaluation at = evaluate(width, Derivatives::kGradient, context);
  if (options_.method == engine::Method::kExact || width.dims > engine::kMostGridDims) return at;
  for (Index a = 0; a < width.dims; ++a) {
    if (at.scatter[width.diagonal_index(a)] < kSmallScatter) {
      return sum_over_pairs(width, Derivatives::kGradient, 0, true, context);
    }
  }
  return at;
}

Evaluation Likelihood::sum_over_pairs(const Width& width, Derivatives wanted, double rtol,
                                      bool small_terms, Context& context) const {
  const Index d = width.dims;
  const Moments moments(width, wanted);
  const double log_unit = mean_log_others_ + width.log_volume();
  const double background = std::min((log_background_ + log_unit) * kLog2E, 1000.0);
  Totals totals(moments, weights(), twins_, background);
  const Query query{nullptr,
                    true,
                    width.per_axis(),
                    moments.terms,
                    background > -960 ? std::exp2(background) : 0,
                    small_terms};
  const bool full = width.shape == Shape::kFull;
  const std::vector<double> centre = full ? stats::rough_centre(points()) : std::vector<double>();
  std::optional<Engine> whitened;
  if (full) whitened.emplace(whiten(points(), width, centre), weights());
  const Engine& engine = full ? *whitened : engine_;
  SumOptions options = options_;
  options.rtol = std::max(options.rtol, rtol);
  if (bounds_.empty()) {
    engine.run(query, options, totals, context);
  } else {
    reflection::run_folded({engine, points(), twins_, bounds_, width, centre}, query, options,
                           totals, context);
  }
  const std::vector<double> means = totals.means(points().rows());

  Evaluation result;
  const double* extra = &means[moments.terms.size()];
  result.value = means[0] - log_unit;
  result.rows_aside = std::rint(extra[Totals::kRowsAside] * points().rows());
  result.share_aside = extra[Totals::kShareAside];
  if (wanted == Derivatives::kNone) return result;
  const double* next = &means[1];
  const Index count = length(width.values);
  result.scatter.assign(count, 0.0);
  for (Index k = 0; k < count; ++k) {
    if (width.shape != Shape::kFull || k % d <= k / d) result.scatter[k] = *next++;
  }
  if (wanted == Derivatives::kHessian) {
    result.hessian.resize(count * count);
    for (const auto& [a, b] : moments.pairs) {
      const double own = means[a] - moments.at_identity[a] * extra[Totals::kBackground];
      const double entry = *next++ - (a == b ? 2 * own : 0);
      result.hessian[(a - 1) * count + b - 1] = result.hessian[(b - 1) * count + a - 1] = entry;
    }
  }
  if (width.shape == Shape::kScalar) result.scatter[0] /= d;
  return result;
}

}  // namespace itl::bandwidth
