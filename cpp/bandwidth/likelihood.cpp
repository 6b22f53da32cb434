#include "bandwidth/likelihood.hpp"

#include <cmath>

#include "infra/simd.hpp"

namespace itl {
namespace {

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

double mean_log_others(const Columns& weights, Index n) {
  if (weights.cols() == 0) return std::log(n - 1.0);
  const double* w = weights.col(0);
  // n - w cancels for a row that outweighs the rest, so the heaviest has its own sum.
  const Index heaviest = std::max_element(w, w + n) - w;
  Vec logs{}, rest{};
  for (Index i = 0; i < n; i += kLanes) {
    Vec weight = simd::load(w + i);
    if (i <= heaviest && heaviest < i + kLanes) weight[heaviest - i] = 0;
    logs += weight * simd::log(static_cast<double>(n) - weight);
    rest += weight;
  }
  return (simd::sum(logs) + w[heaviest] * std::log(simd::sum(rest))) / n;
}

// The plain sum, one term per entry of the scatter, then the products of those in pairs.
struct Moments {
  std::vector<Term> terms{Term{}};
  std::vector<std::pair<Index, Index>> pairs;  // The terms that each product multiplies.

  Moments(const Width& width, Detail detail) {
    if (detail == Detail::kValue) return;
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
    for (Index a = 1, end = length(terms); detail == Detail::kHessian && a < end; ++a) {
      for (Index b = 1; b <= a; ++b) {
        terms.push_back({terms[a].first, terms[b].first});
        pairs.emplace_back(a, b);
      }
    }
  }

  Index first_pair() const { return length(terms) - length(pairs); }
};

// Weighted totals over the rows: of the log of the plain sum, of each scatter term over the plain
// sum, and of the covariance of each pair.
class Totals final : public Sink {
 public:
  Totals(const Moments& moments, const Columns& weights)
      : moments_(moments),
        weights_(weights.cols() ? weights.col(0) : nullptr),
        size_(length(moments.terms)),
        stride_(round_up(size_, kMaxLanes)) {}

  void open(Index tasks) override {
    first_part_ = length(parts_);
    parts_.resize(first_part_ + tasks * stride_, 0.0);
  }

  void take(Index task, const RowBlock& block) override {
    double* part = &parts_[first_part_ + task * stride_];
    for (Index begin = 0; begin < block.count; begin += kBand) {
      add_band(block, begin, std::min(kBand, block.count - begin), part);
    }
  }

  std::vector<double> means(Index rows) const {
    std::vector<double> totals(size_, 0.0);
    for (Index start = 0; start < length(parts_); start += stride_) {
      for (Index t = 0; t < size_; ++t) totals[t] += parts_[start + t];
    }
    for (double& total : totals) total /= rows;
    return totals;
  }

 private:
  static constexpr Index kBand = 512;

  void add_band(const RowBlock& block, Index begin, Index count, double* part) const {
    alignas(Vec) double weight[kBand], inverse[kBand];
    for (Index i = 0; weights_ && i < count; ++i) weight[i] = weights_[block.row(begin + i)];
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
    part[0] += total([&](Index i) {
      simd::store(inverse + i, 1.0 / load(0, i));
      const Vec log = simd::log(load(0, i));
      return block.exponents ? log + kLn2 * simd::load(block.exponents + begin + i) : log;
    });
    const auto mean = [&](Index t, Index i) { return load(t, i) * simd::load(inverse + i); };
    const Index first_pair = moments_.first_pair();
    for (Index t = 1; t < first_pair; ++t) part[t] += total([&](Index i) { return mean(t, i); });
    for (Index t = first_pair; t < size_; ++t) {
      const Index a = moments_.pairs[t - first_pair].first,
                  b = moments_.pairs[t - first_pair].second;
      part[t] += total([&](Index i) { return mean(t, i) - mean(a, i) * mean(b, i); });
    }
  }

  const Moments& moments_;
  const double* weights_;
  Index size_, stride_;
  Index first_part_ = 0;
  Buffer<double> parts_;
};

}  // namespace

Likelihood::Likelihood(Columns points, Columns weights, SumOptions options)
    : engine_(std::move(points), with_mean_one(std::move(weights))),
      options_(std::move(options)),
      mean_log_others_(mean_log_others(engine_.weights(), engine_.points().rows())) {}

Evaluation Likelihood::evaluate(const Width& width, Detail detail, Context& context) {
  const Index d = width.dims;
  const Moments moments(width, detail);
  Totals totals(moments, weights());
  const Query query{nullptr, true, width.per_axis(), moments.terms};
  if (width.shape == Shape::kFull) {
    Engine(whiten(points(), width, rough_centre(points())), weights())
        .run(query, options_, totals, context);
  } else {
    engine_.run(query, options_, totals, context);
  }
  const std::vector<double> means = totals.means(points().rows());

  Evaluation result;
  result.value = means[0] - mean_log_others_ - width.log_determinant() - d * kLogSqrt2Pi;
  if (detail == Detail::kValue) return result;
  const double* next = &means[1];
  const Index count = length(width.values);
  result.scatter.assign(count, 0.0);
  for (Index k = 0; k < count; ++k) {
    if (width.shape != Shape::kFull || k % d <= k / d) result.scatter[k] = *next++;
  }
  if (detail == Detail::kHessian) {
    result.hessian.resize(count * count);
    for (const auto& [a, b] : moments.pairs) {
      const double entry = *next++ - (a == b ? 2 * means[a] : 0);
      result.hessian[(a - 1) * count + b - 1] = result.hessian[(b - 1) * count + a - 1] = entry;
    }
  }
  if (width.shape == Shape::kScalar) result.scatter[0] /= d;
  return result;
}

}  // namespace itl
