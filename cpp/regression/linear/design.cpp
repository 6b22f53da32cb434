#include "regression/linear/design.hpp"

#include <atomic>
#include <cmath>
#include <tuple>

#include "infra/sampling.hpp"
#include "regression/linear/leverage.hpp"
#include "stats/distinct_rows.hpp"
#include "stats/quantile.hpp"
#include "stats/recording/codes.hpp"
#include "stats/recording/recording.hpp"
#include "stats/scale.hpp"

namespace itl::regression {
namespace {

using stats::kScaleRows;

constexpr double kTiedShare = 0.25;
// A row this many spreads out would leave the others no digits in a Gram matrix. It is left out.
constexpr double kFarthestInput = 1e6;
constexpr double kPeaked = 20;  // A column is peaked if it has values this many spreads out.
constexpr double kFarthestTarget = 1e60;

// The distinct rows that have weight, ordered by their values, and their weights with mean 1.
// Neither the order of the input nor its units then decide which rows a sample holds.
std::pair<std::vector<Index>, Vector> distinct_rows(const MatrixView& x, const double* y,
                                                    const double* weights, Context& context) {
  Vector relative(weights ? x.rows : 0);
  // Scaling by a power of two keeps counts exact.
  const int exponent = weights ? std::ilogb(*std::max_element(weights, weights + x.rows)) : 0;
  for (Index i = 0; i < length(relative); ++i) {
    const double weight = std::scalbn(weights[i], -exponent);
    relative[i] = weight > 1e-100 ? weight : 0;
  }
  weights = weights ? relative.data() : nullptr;
  const stats::SortedRows sorted = stats::sort_rows(x, y, weights, context);
  Vector masses(sorted.distinct());
  for (Index run = 0; run < length(masses); ++run) masses[run] = sorted.total(run, weights);
  const double mean = total(masses) / length(masses);
  for (double& mass : masses) mass /= mean;
  return {sorted.firsts(), std::move(masses)};
}

template <class ValueOf>
double farthest(ValueOf value_of, const std::vector<Index>& order, double centre) {
  double distance = 0;
  for (const Index i : order) distance = std::max(distance, std::abs(value_of(i) - centre));
  return distance;
}

// From the rows at `picks`, or from all if those are constant.
template <class ValueOf>
ColumnScale scale_of(ValueOf value_of, const std::vector<Index>& order,
                     const std::vector<Index>& picks, const Vector& weights, bool centred) {
  Vector values;
  for (const Index pick : picks) values.push_back(value_of(order[pick]));
  const double median = stats::median(values, weights), centre = centred ? median : 0;
  double tied = 0;
  for (Index k = 0; k < length(values); ++k) tied += values[k] == median ? weights[k] : 0;
  ColumnScale scale{centre, stats::robust_deviation(values, weights, centre),
                    tied > kTiedShare * total(weights)};
  if (scale.spread == 0) scale.spread = farthest(value_of, order, centre);
  if (scale.spread < 1e-305) scale.spread = kInfinity;
  return scale;
}

}  // namespace

Design::Design(const MatrixView& x, const double* y, const double* weights, bool intercept,
               Scaling scaling, Context& context)
    : intercept_(intercept) {
  std::vector<Index> order;
  std::tie(order, rows_.weights) = distinct_rows(x, y, weights, context);
  standardise(x, y, order, scaling, context);
  if (!has_rows()) return;
  if (target_.is_tied) target_step_ = stats::rounding_step(rows_.y.data(), rows_.count());

  Vector shrinkage = squared_norms(rows_.x);
  for (double& entry : shrinkage) entry = 1 / std::max(1.0, entry / (4.0 * rows_.x.cols()));
  Vector shares = product(shrinkage, rows_.weights);
  for (double& share : shares) share /= rows_.count();
  basis_ = whitening(rows_.x, shares, context);
  const Columns standard = std::exchange(rows_.x, times(rows_.x, basis_, context));
  choose_central_rows(standard, shrinkage, context);
}

void Design::standardise(const MatrixView& x, const double* y, const std::vector<Index>& order,
                         Scaling scaling, Context& context) {
  const Index n = length(order), d = x.cols;
  const bool few = n <= kScaleRows;
  const auto picks = even_picks(few ? Vector(n, 1) : rows_.weights, std::min(n, kScaleRows));
  const Vector weights = few ? rows_.weights : Vector(kScaleRows, 1);
  for (Index c = 0; c < d; ++c) {
    const auto value_of = [&](Index i) { return 0.5 * x(i, c); };
    columns_.push_back(scale_of(value_of, order, picks, weights, intercept_));
    if (ColumnScale& column = columns_.back(); scaling == Scaling::kByRange) {
      const double range = std::min(farthest(value_of, order, column.centre), 8e307);
      if (column.spread < kInfinity) column = {column.centre, range, true};
    }
  }
  target_ = scale_of([&](Index i) { return 0.5 * y[i]; }, order, picks, weights, intercept_);
  if (target_.spread == kInfinity) target_.spread = 0.5;

  rows_.x = Columns(n, d + intercept_);
  rows_.y.resize(n);
  std::vector<std::atomic<bool>> peaked(d);
  constexpr Index kBand = 128;
  context.parallel_for(ceil_div(n, kBand), 5.0 * n * d, [&](Index task, int) {
    const Index begin = task * kBand, end = std::min(n, begin + kBand);
    for (Index i = begin; i < end && x.col_stride == 1; ++i) {  // The rows come in no order.
      for (Index c = 0; c < d; c += kMaxLanes)
        __builtin_prefetch(x.data + order[i] * x.row_stride + c);
    }
    for (Index c = 0; c < d; ++c) {
      const double centre = columns_[c].centre, inverse = 1 / columns_[c].spread;
      double* column = rows_.x.col(c);
      for (Index i = begin; i < end; ++i) {
        column[i] = (0.5 * x(order[i], c) - centre) * inverse;
        if (std::abs(column[i]) <= kPeaked) continue;
        peaked[c].store(true, std::memory_order_relaxed);
        if (std::abs(column[i]) > kFarthestInput) column[i] = rows_.weights[i] = 0;
      }
    }
    for (Index i = begin; i < end; ++i) {
      const double target = (0.5 * y[order[i]] - target_.centre) / target_.spread;
      rows_.y[i] = std::clamp(target, -kFarthestTarget, kFarthestTarget);
      if (intercept_) rows_.x(i, d) = 1;
    }
  });
  for (Index c = 0; c < d; ++c) {
    if (!peaked[c]) continue;
    const ColumnScale& column = columns_[c];
    const Vector values = sample_of(n, n, [&](Index k) { return 0.5 * x(order[k], c); });
    peaked_columns_ +=
        column.is_tied || !stats::is_one_code(values, column.centre, kPeaked * column.spread);
  }
}

void Design::choose_central_rows(const Columns& standard, const Vector& shrinkage,
                                 Context& context) {
  const Index p = rows_.x.cols(), size = std::max<Index>(1000, 10 * p);
  std::vector<Index> picks;
  Vector weights;
  if (rows_.count() <= size) {
    for (Index i = 0; i < rows_.count(); ++i) {
      if (rows_.weights[i] == 0) continue;
      picks.push_back(i);
      weights.push_back(rows_.weights[i]);
    }
  } else {
    // Rows that few others resemble, such as those of a rare category, are drawn more often and
    // weigh less.
    Vector odds = product(squared_norms(rows_.x), shrinkage);
    for (double& entry : odds) entry = std::max(1.0, entry / (2 * p + 4));
    for (const Index i : even_picks(product(odds, rows_.weights), size)) {
      if (picks.empty() || picks.back() != i) {
        picks.push_back(i);
        weights.push_back(0);
      }
      weights.back() += 1 / odds[i];
    }
  }
  central_ = rows_.gather(picks);
  std::vector<bool> tied;
  for (const ColumnScale& column : columns_) tied.push_back(column.is_tied);
  const Columns inputs = standard.gather(picks.data(), length(picks));
  discounts_ = leverage_discounts(inputs, tied, weights, context);
  central_.weights = product(discounts_, weights);
}

Vector Design::in_user_units(const Vector& coefficients, Context& context) const {
  Vector result =
      coefficients.empty() ? Vector(basis_.rows()) : times(basis_, coefficients, context);
  result.resize(length(columns_) + 1);
  double intercept = result.back();
  for (Index c = 0; c < length(columns_); ++c) {
    intercept -= result[c] * (columns_[c].centre / columns_[c].spread);
    result[c] = result[c] * target_.spread / columns_[c].spread;
  }
  result.back() = 2 * (target_.centre + intercept * target_.spread);
  return result;
}

}  // namespace itl::regression
