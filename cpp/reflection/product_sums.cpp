#include "reflection/product_sums.hpp"

#include <cmath>

#include "engine/grid/cells.hpp"
#include "infra/sampling.hpp"
#include "infra/simd.hpp"
#include "infra/vectors.hpp"

namespace itl::reflection {
namespace {

using engine::Factor, engine::Query;
using simd::kLanes, simd::Vec;

constexpr Index kTaskRows = 16;
constexpr Index kSampledTargets = 32;
constexpr double kImagesPerFactor =
    0.5;  // One more exponential per pair, in images' worth of time.

// One target against all sources.
class Row {
 public:
  Row(const Columns& sources, const Buffer<double>& log_weights, const Bounds& bounds,
      const Query& query)
      : sources_(sources),
        bounds_(bounds),
        query_(query),
        log_weights_(log_weights),
        scores_(log_weights.size()),
        images_(sources.cols()),
        moments_(kLanes, 2 * sources.cols() + 2),
        sums_(kLanes, length(query.terms)),
        fourth_(query.terms.back().second.kind != Factor::kOne) {}

  // Returns the base-2 logarithm of the unit of `sum`. The source `own`, if any, has that weight.
  double run(const Columns& targets, Index row, double reach, double depth, Index own,
             double own_weight) {
    const Index d = sources_.cols();
    for (Index a = 0; a < d; ++a) {
      images_[a] = {targets(row, a)};
      append_axis_images(targets(row, a), bounds_.low[a], bounds_.high[a], reach * query_.widths[a],
                         images_[a]);
      depth += std::log(length(images_[a]));
    }
    scores_ = log_weights_;
    if (own >= 0) scores_[own] = std::log(own_weight);
    Vec tops = simd::broadcast(-1e300);
    for (Index j = 0; j < length(scores_); j += kLanes) {
      Vec score = simd::load(&scores_[j]);
      for (Index a = 0; a < d; ++a) score -= 0.5 * square(a, 0, j);
      simd::store(&scores_[j], score), tops = simd::max(score, tops);
    }
    const double top = simd::largest(tops);
    for (Index t = 0; t < sums_.cols(); ++t) simd::store(sums_.col(t), Vec{});
    for (Index j = 0; j < length(scores_); j += kLanes) {
      const Vec score = simd::load(&scores_[j]) - top;
      if (simd::lanes_set(score > -depth)) add(j, simd::exp(score));
    }
    // The caller counts the twins at the row's own place.
    if (own_weight > 0) sums_(0, 0) -= own_weight * std::exp(-top);
    return top * kLog2E;
  }

  double sum(Index term) const { return simd::sum(simd::load(sums_.col(term))); }

 private:
  Vec square(Index a, Index image, Index j) const {
    const Vec z = (simd::load(sources_.col(a) + j) - images_[a][image]) * (1 / query_.widths[a]);
    return simd::min(z * z, simd::broadcast(1e150));
  }

  // The means over a pair's images of z², then the variances: by axis, and last of the radius.
  double* mean(Index slot) { return moments_.col(2 * slot); }
  double* variance(Index slot) { return moments_.col(2 * slot + 1); }
  Index slot_of(Factor factor) const {
    return factor.kind == Factor::kRadius ? sources_.cols() : factor.axis;
  }

  void add(Index j, Vec kernel) {
    const Index d = sources_.cols();
    Vec radius{}, radius_variance{};
    for (Index a = 0; a < d; ++a) {
      const Vec direct = square(a, 0, j);
      Vec sum = simd::broadcast(1), second{}, fourth{};
      for (Index image = 1; image < length(images_[a]); ++image) {
        const Vec excess = square(a, image, j) - direct;
        const Vec ratio = simd::exp2(simd::min(excess * (-0.5 * kLog2E), Vec{}));
        sum += ratio, second += ratio * excess, fourth += ratio * excess * excess;
      }
      if (length(images_[a]) > 1) {
        kernel *= sum;
        const Vec inverse = 1.0 / sum;
        second *= inverse, fourth = fourth * inverse - second * second;
      }
      simd::store(mean(a), direct + second), radius += direct + second;
      if (fourth_) simd::store(variance(a), fourth), radius_variance += fourth;
    }
    simd::store(mean(d), radius), simd::store(variance(d), radius_variance);
    for (Index t = 0; t < sums_.cols(); ++t) {
      const auto& [f, g] = query_.terms[t];
      Vec value = f.kind == Factor::kOne ? simd::broadcast(1) : simd::load(mean(slot_of(f)));
      if (g.kind != Factor::kOne) {
        value *= simd::load(mean(slot_of(g)));
        if (f == g) value += simd::load(variance(slot_of(f)));
      }
      simd::store(sums_.col(t), simd::load(sums_.col(t)) + kernel * value);
    }
  }

  const Columns& sources_;
  const Bounds& bounds_;
  const Query& query_;
  const Buffer<double>& log_weights_;
  Buffer<double> scores_;
  std::vector<Vector> images_;  // By axis, the target itself first.
  Columns moments_, sums_;
  bool fourth_;
};

}  // namespace

bool products_pay(const Columns& targets, const Bounds& bounds, const Width& width,
                  const Reach& reach) {
  if (width.shape == engine::Shape::kFull || width.dims <= engine::kMostGridDims) return false;
  const auto saving = [&](Index row) {
    double images = 1, factors = 0;
    for (Index a = 0; a < width.dims; ++a) {
      Vector places;
      append_axis_images(targets(row, a), bounds.low[a], bounds.high[a],
                         reach(row) * width.diagonal(a), places);
      images *= 1 + length(places), factors += length(places);
    }
    return images - 2 - kImagesPerFactor * factors;
  };
  return total(sample_of(targets.rows(), kSampledTargets, saving)) > 0;
}

void product_sums(const Columns& sources, const Columns& weights, const Columns& twins,
                  const Bounds& bounds, const Query& query, const Reach& reach, double rtol,
                  engine::Sink& sink, Context& context) {
  const Columns& targets = query.targets ? *query.targets : sources;
  const Index n = sources.rows(), m = targets.rows(), tasks = ceil_div(m, kTaskRows);
  Buffer<double> log_weights(round_up(n, kMaxLanes), -kInfinity);
  for (Index j = 0; j < n; ++j) log_weights[j] = weights.cols() ? std::log(weights(j, 0)) : 0;
  const double depth = std::log(n / rtol);
  sink.open(tasks);
  context.parallel_for(tasks, 2.0 * m * n * sources.cols(), [&](Index task, int) {
    const Index first = task * kTaskRows, count = std::min(kTaskRows, m - first);
    Row row(sources, log_weights, bounds, query);
    Columns sums(count, length(query.terms)), exponents(count, 1);
    for (Index i = first; i < first + count; ++i) {
      context.checkpoint();
      exponents(i - first, 0) = row.run(targets, i, reach(i), depth, query.leave_one_out ? i : -1,
                                        twins.cols() ? twins(i, 0) : 0);
      for (Index t = 0; t < sums.cols(); ++t) sums(i - first, t) = row.sum(t);
    }
    sink.take(task, {count, first, nullptr, 0, sums.col(0), sums.stride(), exponents.col(0)});
  });
}

}  // namespace itl::reflection
