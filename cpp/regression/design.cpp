#include "regression/design.hpp"

#include <atomic>
#include <cmath>
#include <optional>
#include <tuple>

#include "regression/leverage.hpp"

namespace itl::regression {
namespace {

constexpr Index kScaleRows = 127;  // Enough for a column's rough centre and spread.
constexpr double kMedianToDeviation = 1.4826, kTiedShare = 0.25;
// A row this many spreads out would leave the others no digits in a Gram matrix. It is left out.
constexpr double kFarthestInput = 1e6;
constexpr double kPeaked = 20;  // A column is peaked if it has values this many spreads out.
constexpr double kFarthestTarget = 1e60;

// The distinct rows that have weight, ordered by their values, and their weights with mean 1.
// Neither the order of the input nor its units then decide which rows a sample holds.
std::pair<std::vector<Index>, Vector> distinct_rows(const MatrixView& x, const double* y,
                                                    const double* weights, Context& context) {
  using Key = std::pair<double, Index>;
  std::vector<Key> keys;
  keys.reserve(x.rows);
  const double heaviest = weights ? *std::max_element(weights, weights + x.rows) : 1;
  for (Index i = 0; i < x.rows; ++i) {
    if (!weights || weights[i] / heaviest > 1e-100) keys.emplace_back(y[i], i);
  }
  const auto before = [&](const Key& a, const Key& b) {
    if (a.first != b.first) return a.first < b.first;
    for (Index c = 0; c < x.cols; ++c) {
      if (x(a.second, c) != x(b.second, c)) return x(a.second, c) < x(b.second, c);
    }
    return false;
  };
  const auto middle = keys.begin() + length(keys) / 2;
  std::nth_element(keys.begin(), middle, keys.end(), before);
  context.parallel_for(2, 200.0 * length(keys), [&](Index half, int) {
    std::sort(half ? middle : keys.begin(), half ? keys.end() : middle, before);
  });
  std::vector<Index> order;
  Vector masses;
  const int exponent = std::ilogb(heaviest);  // Scaling by a power of two keeps counts exact.
  for (Index k = 0; k < length(keys); ++k) {
    if (k == 0 || before(keys[k - 1], keys[k])) {
      order.push_back(keys[k].second);
      masses.push_back(0);
    }
    masses.back() += weights ? std::scalbn(weights[keys[k].second], -exponent) : 1;
  }
  const double mean = total(masses) / length(masses);
  for (double& mass : masses) mass /= mean;
  return {std::move(order), std::move(masses)};
}

template <class ValueOf>
double farthest(ValueOf value_of, const std::vector<Index>& order, double centre) {
  double distance = 0;
  for (const Index i : order) distance = std::max(distance, std::abs(value_of(i) - centre));
  return distance;
}

template <class ValueOf>
bool has_several_far_values(ValueOf value_of, const std::vector<Index>& order,
                            const ColumnScale& scale) {
  std::optional<double> first;
  return std::any_of(order.begin(), order.end(), [&](Index i) {
    if (std::abs(value_of(i) - scale.centre) <= kPeaked * scale.spread) return false;
    if (!first) first = value_of(i);
    return *first != value_of(i);
  });
}

// From the rows at `picks`, or from all if those are constant.
template <class ValueOf>
ColumnScale scale_of(ValueOf value_of, const std::vector<Index>& order,
                     const std::vector<Index>& picks, Vector weights, bool centred) {
  Vector values;
  for (const Index pick : picks) values.push_back(value_of(order[pick]));
  const double median = weighted_median(values, weights), all = total(weights);
  ColumnScale scale{centred ? median : 0, 0, false};
  double tied = 0;
  for (Index k = 0; k < length(values); ++k) {
    if (values[k] == median) tied += weights[k];
    values[k] = std::abs(values[k] - scale.centre);
    if (values[k] == 0) weights[k] = 0;
  }
  scale.is_tied = tied > kTiedShare * all;
  if (total(weights) > 0) {
    scale.spread = std::min(kMedianToDeviation * weighted_median(values, weights), 8e307);
  } else {
    scale.spread = farthest(value_of, order, scale.centre);
  }
  if (scale.spread < 1e-305) scale.spread = kInfinity;
  return scale;
}

// The step of three evenly spaced levels around the median of ascending values, or 0.
double step_of(Vector levels, const Vector& weights) {
  const double median = weighted_median(levels, weights);
  levels.erase(std::unique(levels.begin(), levels.end()), levels.end());
  if (length(levels) < 3) return 0;
  const Index place = std::lower_bound(levels.begin(), levels.end(), median) - levels.begin();
  const double* middle = &levels[std::clamp<Index>(place, 1, length(levels) - 2)];
  const double below = middle[0] - middle[-1], above = middle[1] - middle[0];
  return std::abs(above - below) < 1e-4 * below ? below : 0;
}

}  // namespace

Design::Design(const MatrixView& x, const double* y, const double* weights, bool intercept,
               Scaling scaling, Context& context)
    : intercept_(intercept) {
  std::vector<Index> order;
  std::tie(order, rows_.weights) = distinct_rows(x, y, weights, context);
  standardise(x, y, order, scaling, context);
  if (!has_rows()) return;
  if (target_.is_tied) target_step_ = step_of(rows_.y, rows_.weights);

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
    const auto value_of = [&](Index i) { return 0.5 * x(i, c); };
    peaked_columns_ +=
        peaked[c] && (columns_[c].is_tied || has_several_far_values(value_of, order, columns_[c]));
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
