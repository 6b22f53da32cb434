#include "bandwidth/likelihood.hpp"

#include <cmath>

#include "bandwidth/outer_scatter.hpp"
#include "bandwidth/totals.hpp"
#include "engine/cost.hpp"
#include "infra/simd.hpp"
#include "reflection/folded_sums.hpp"
#include "stats/scale.hpp"

namespace itl::bandwidth {
namespace {

using engine::Engine, engine::Query;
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

}  // namespace

Likelihood::Likelihood(Columns points, Columns weights, SumOptions options, Bounds bounds,
                       Columns twins)
    : engine_(std::move(points), with_mean_one(std::move(weights)), true),
      options_(std::move(options)),
      bounds_(std::move(bounds)),
      twins_(as_weights(std::move(twins), engine_.weights())),
      mean_log_others_(mean_log_others(engine_.weights(), twins_, engine_.points().rows())) {}

double Likelihood::rough_rtol() const {
  // It allows single precision, which pays from this size.
  constexpr double kRoughRtol = 3e-4;
  constexpr Index kLeastRows = 200;
  const bool pays = points().cols() >= engine::kProductDims && points().rows() >= kLeastRows;
  return pays && options_.method != engine::Method::kExact && options_.rtol < kRoughRtol
             ? kRoughRtol
             : 0;
}

Evaluation Likelihood::evaluate(const Width& width, Derivatives wanted, Context& context,
                                double rtol) const {
  return with_prior(width, sum_over_pairs(width, wanted, rtol, false, context));
}

Evaluation Likelihood::with_prior(const Width& width, Evaluation at) const {
  if (prior_share_ == 0) return at;
  const double share = prior_share_ / (1 + prior_share_);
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
  for (Index a = 0; a < width.dims; ++a) {
    if (at.scatter[width.diagonal_index(a)] < kSmallScatter) {
      return sum_over_pairs(width, Derivatives::kGradient, 0, true, context);
    }
  }
  return at;
}

Evaluation Likelihood::sum_over_pairs(const Width& width, Derivatives wanted, double rtol,
                                      bool small_terms, Context& context) const {
  const Index d = width.dims, n = points().rows();
  const double log_unit = mean_log_others_ + width.log_volume();
  const double background = std::min((log_background_ + log_unit) * kLog2E, 1000.0);
  const bool full = width.shape == Shape::kFull;
  const std::vector<double> centre = full ? stats::rough_centre(points()) : std::vector<double>();
  std::optional<Engine> whitened;
  if (full) whitened.emplace(whiten(points(), width, centre), weights());
  const Engine& engine = full ? *whitened : engine_;
  SumOptions options = options_;
  options.rtol = std::max(options.rtol, rtol);

  const auto average = [&](const Moments& moments, const SumOptions& how, Columns* rows) {
    Totals totals(moments, weights(), twins_, background);
    if (rows) totals.keep_rows(*rows);
    const Query query{nullptr,
                      true,
                      width.per_axis(),
                      moments.terms,
                      background > -960 ? std::exp2(background) : 0,
                      small_terms};
    if (bounds_.empty()) {
      engine.run(query, how, totals, context);
    } else {
      reflection::run_folded({engine, points(), twins_, bounds_, width, centre}, query, how, totals,
                             context);
    }
    return totals.means(n);
  };
  const auto value_of = [&](const Totals::Means& means) {
    return Evaluation{
        means.terms[0] - log_unit, {}, {}, std::rint(means.rows_aside * n), means.share_aside};
  };

  if (full && wanted == Derivatives::kGradient && d >= kLeastOuterDims && bounds_.empty()) {
    SumOptions tighter = options;
    tighter.rtol /= kMostCancellation;
    Columns rows(n, d + 2);
    const Totals::Means means = average(Moments(d), tighter, &rows);
    Evaluation result = value_of(means);
    result.scatter = outer_scatter(engine, rows, tighter, context);
    if (!result.scatter.empty()) {
      for (Index a = 0; a < d; ++a) result.scatter[a * d + a] += means.background;
      return result;
    }
  }
  const Moments moments(width, wanted);
  const Totals::Means means = average(moments, options, nullptr);
  Evaluation result = value_of(means);
  if (wanted == Derivatives::kNone) return result;
  const double* next = &means.terms[1];
  const Index count = length(width.values);
  result.scatter.assign(count, 0.0);
  for (Index k = 0; k < count; ++k) {
    if (width.shape != Shape::kFull || k % d <= k / d) result.scatter[k] = *next++;
  }
  if (wanted == Derivatives::kHessian) {
    result.hessian.resize(count * count);
    for (const auto& [a, b] : moments.pairs) {
      const double own = means.terms[a] - moments.at_identity[a] * means.background;
      const double entry = *next++ - (a == b ? 2 * own : 0);
      result.hessian[(a - 1) * count + b - 1] = result.hessian[(b - 1) * count + a - 1] = entry;
    }
  }
  if (width.shape == Shape::kScalar) result.scatter[0] /= d;
  return result;
}

}  // namespace itl::bandwidth
