#include "regression/linear/design.hpp"

#include <atomic>
#include <cmath>

#include "infra/sampling.hpp"
#include "regression/linear/groups.hpp"
#include "regression/linear/leverage.hpp"
#include "stats/counts.hpp"
#include "stats/distinct_rows.hpp"
#include "stats/quantile.hpp"
#include "stats/recording/codes.hpp"
#include "stats/recording/recording.hpp"
#include "stats/scale.hpp"
#include "stats/tuning.hpp"

namespace itl::regression {
namespace {

using stats::kScaleRows;

// A row this many spreads out would leave the others no digits in a Gram matrix. It is left out.
constexpr double kFarthestInput = 1e6;
constexpr double kPeaked = 20;  // A column is peaked if it has values this many spreads out.
constexpr double kFarthestTarget = 1e60;
// Columns that differ by less than the first share of their spread may differ by rounding alone, as
// two units of one quantity do. Float32 values far from 0 may by more, up to the second share.
constexpr double kLeastRounding = 1e-4, kMostRounding = 0.1;
// In spreads. Centred columns keep the rounding of the larger values that they came from.
constexpr double kLeastSize = 100;

struct DistinctRows {
  std::vector<Index> positions;
  Vector weights;  // With a mean of 1.
  Vector counts;   // How many observations each stands for.
};

// The distinct rows that have weight, ordered by their values. Neither the order of the input nor
// its units then decide which rows a sample holds.
DistinctRows distinct_rows(const MatrixView& x, const double* y, const double* weights,
                           Context& context) {
  Vector relative(weights ? x.rows : 0);
  // Scaling by a power of two keeps counts exact.
  const int exponent = weights ? std::ilogb(*std::max_element(weights, weights + x.rows)) : 0;
  for (Index i = 0; i < length(relative); ++i) {
    const double weight = std::scalbn(weights[i], -exponent);
    relative[i] = weight > 1e-100 ? weight : 0;
  }
  const double* masses = weights ? relative.data() : nullptr;
  const stats::SortedRows sorted = stats::sort_rows(x, y, masses, context);
  const stats::Amounts amounts = stats::amounts_at(weights, sorted.order);
  DistinctRows rows{sorted.firsts(), Vector(sorted.distinct()), Vector(sorted.distinct())};
  for (Index run = 0; run < sorted.distinct(); ++run) {
    double sum = 0, squares = 0;
    for (Index k = sorted.starts[run]; k < sorted.starts[run + 1]; ++k) {
      sum += amounts.mass(k);
      squares += amounts.mass(k) * amounts.mass(k);
    }
    rows.weights[run] = masses ? sorted.total(run, masses) : sum;
    rows.counts[run] = amounts.masses.empty() ? sum : sum * sum / squares;
  }
  const double mean = total(rows.weights) / sorted.distinct();
  for (double& weight : rows.weights) weight /= mean;
  return rows;
}

template <class ValueOf>
double farthest(ValueOf value_of, const std::vector<Index>& order, double centre) {
  double distance = 0;
  for (const Index i : order) distance = std::max(distance, std::abs(value_of(i) - centre));
  return distance;
}

// From the rows at `picks`, or from all if those are constant. No weights mean equal ones.
template <class ValueOf>
ColumnScale scale_of(ValueOf value_of, const std::vector<Index>& order,
                     const std::vector<Index>& picks, const Vector& weights, bool centred) {
  Vector values;
  for (const Index pick : picks) values.push_back(value_of(order[pick]));
  const double median = stats::median(values, weights), centre = centred ? median : 0;
  double tied = 0;
  for (Index k = 0; k < length(values); ++k) {
    if (values[k] == median) tied += weights.empty() ? 1 : weights[k];
  }
  ColumnScale scale{centre, stats::robust_deviation(values, weights, centre),
                    tied > kTiedShare * (weights.empty() ? length(values) : total(weights))};
  if (scale.spread == 0) scale.spread = farthest(value_of, order, centre);
  if (scale.spread < 1e-305) scale.spread = kInfinity;
  const auto is_float32 = [](double x) { return std::abs(x) < 1e38 && static_cast<float>(x) == x; };
  scale.is_float32 = std::all_of(values.begin(), values.end(), is_float32);
  const double noise = scale.is_float32 ? stats::kFloatNoise / 2 : 0;
  scale.rounding =
      std::clamp(noise * std::abs(centre) / scale.spread, kLeastRounding, kMostRounding);
  return scale;
}

// The share of their spread under which the table's precision can hold no difference of columns.
// Whole numbers pass for float32, so one column that does not makes the table float64.
double precision_of(const std::vector<ColumnScale>& columns) {
  double size = kLeastSize;
  bool is_float32 = true;
  for (const ColumnScale& column : columns) {
    size = std::max(size, std::abs(column.centre) / column.spread);
    is_float32 &= column.is_float32;
  }
  return size * (is_float32 ? stats::kFloatNoise : stats::kDoubleNoise);
}

}  // namespace

Design::Design(const MatrixView& x, const double* y, const double* weights, bool intercept,
               Scaling scaling, Context& context)
    : intercept_(intercept) {
  DistinctRows distinct = distinct_rows(x, y, weights, context);
  rows_.weights = std::move(distinct.weights);
  counts_ = std::move(distinct.counts);
  // A point that many rows repeat defines no plane and says nothing of the noise, so it counts
  // for no more than the next until the climb.
  const auto [heaviest, weight] = lower_the_largest(rows_.weights);
  rows_.set_x(standardise(x, y, distinct.positions, scaling, context));
  if (!has_rows()) return;
  if (target_.is_tied) target_step_ = stats::rounding_step(rows_.y.data(), rows_.count());
  choose_axes_and_sample(context);
  if (rows_.weights[heaviest] > 0) rows_.weights[heaviest] = weight;
}

void Design::choose_axes_and_sample(Context& context) {
  const std::shared_ptr<const Columns> held = rows_.columns;  // Until after they are replaced.
  const Columns& standard = *held;
  const Index p = standard.cols();
  Vector norms = squared_norms(standard);
  std::vector<bool> tied;
  for (const ColumnScale& column : columns_) tied.push_back(column.is_tied);
  if (std::find(tied.begin(), tied.end(), true) == tied.end()) {
    even_scatter_ = scatter_if_even(standard, norms, rows_.weights, context);
  }
  if (even_scatter_) {
    basis_ = Columns(p, p, 0.0);
    for (Index c = 0; c < p; ++c) basis_(c, c) = 1;
    sample_ = draw_sample(rows_, counts_, {});
    return;
  }

  Vector shrinkage = std::move(norms);
  for (double& entry : shrinkage) entry = 1 / std::max(1.0, entry / (4.0 * p));
  double rounding = 0;
  for (const ColumnScale& column : columns_) rounding = std::max(rounding, column.rounding);
  basis_ = whitening(standard, scaled(product(shrinkage, rows_.weights), 1 / total(rows_.weights)),
                     context, rounding, precision_of(columns_));
  rows_.set_x(times(standard, basis_, context));
  const auto leverages = [&] { return product(squared_norms(rows_.x()), shrinkage); };
  sample_ = draw_sample(rows_, counts_, leverages);
  const Columns inputs = standard.gather(sample_.positions.data(), sample_.rows.count());
  sample_.discounts = leverage_discounts(inputs, tied, sample_.shares, context);
  sample_.groups = flagged_groups(inputs, length(columns_));
}

Columns Design::standardise(const MatrixView& x, const double* y, const std::vector<Index>& order,
                            Scaling scaling, Context& context) {
  const Index n = length(order), d = x.cols;
  const bool few = n <= kScaleRows;
  const auto picks = few ? even_picks(Vector(n, 1), n) : even_picks(rows_.weights, kScaleRows);
  const Vector weights = few ? rows_.weights : Vector();
  for (Index c = 0; c < d; ++c) {
    const auto value_of = [&](Index i) { return 0.5 * x(i, c); };
    columns_.push_back(scale_of(value_of, order, picks, weights, intercept_));
    if (ColumnScale& column = columns_.back(); scaling == Scaling::kByRange) {
      const double range = std::min(farthest(value_of, order, column.centre), 8e307);
      if (column.spread < kInfinity) column.spread = range, column.is_tied = true;
    }
  }
  target_ = scale_of([&](Index i) { return 0.5 * y[i]; }, order, picks, weights, intercept_);
  if (target_.spread == kInfinity) target_.spread = 0.5;

  Columns result(n, d + intercept_);
  rows_.y.resize(n);
  std::vector<std::atomic<bool>> peaked(d);
  constexpr Index kBand = 128;
  context.parallel_for(ceil_div(n, kBand), 5.0 * n * d, [&](Index task, int) {
    const Index begin = task * kBand, end = std::min(n, begin + kBand);
    Index offsets[kBand];
    for (Index i = begin; i < end; ++i) {
      offsets[i - begin] = order[i] * x.row_stride;
      // The rows come in no order.
      for (Index c = 0; c < d && x.col_stride == 1; c += kMaxLanes) {
        __builtin_prefetch(x.data + offsets[i - begin] + c);
      }
    }
    for (Index c = 0; c < d; ++c) {
      const double centre = columns_[c].centre, inverse = 1 / columns_[c].spread;
      const double* from = x.data + c * x.col_stride;
      double* column = result.col(c) + begin;
      bool is_peaked = false;
      for (Index k = 0; k < end - begin; ++k) {
        column[k] = (0.5 * from[offsets[k]] - centre) * inverse;
        is_peaked |= std::abs(column[k]) > kPeaked;
      }
      if (!is_peaked) continue;
      peaked[c].store(true, std::memory_order_relaxed);
      for (Index k = 0; k < end - begin; ++k) {
        if (std::abs(column[k]) > kFarthestInput) column[k] = rows_.weights[begin + k] = 0;
      }
    }
    for (Index i = begin; i < end; ++i) {
      const double target = (0.5 * y[order[i]] - target_.centre) / target_.spread;
      rows_.y[i] = std::clamp(target, -kFarthestTarget, kFarthestTarget);
      if (intercept_) result(i, d) = 1;
    }
  });
  for (Index c = 0; c < d; ++c) {
    if (!peaked[c]) continue;
    const ColumnScale& column = columns_[c];
    const Vector values = sample_of(n, n, [&](Index k) { return 0.5 * x(order[k], c); });
    peaked_columns_ +=
        column.is_tied || !stats::is_one_code(values, column.centre, kPeaked * column.spread);
  }
  return result;
}

std::vector<Index> Design::faint_axes() const {
  std::vector<Index> faint;
  for (Index k = 0; k < basis_.cols(); ++k) {
    double rounding = 0;  // Its variance along the axis, on which the rows have a variance of 1.
    for (Index c = 0; c < basis_.rows(); ++c) {
      const double share = c < length(columns_) ? columns_[c].rounding : kLeastRounding;
      rounding += std::pow(basis_(c, k) * share, 2);
    }
    if (rounding > 1) faint.push_back(k);
  }
  return length(faint) < basis_.cols() ? faint : std::vector<Index>();
}

void Design::drop_axes(const std::vector<Index>& axes) {
  std::vector<Index> kept;
  for (Index k = 0; k < basis_.cols(); ++k) {
    if (!std::binary_search(axes.begin(), axes.end(), k)) kept.push_back(k);
  }
  const auto of_kept = [&](const Columns& matrix) {
    return transposed(transposed(matrix).gather(kept.data(), length(kept)));
  };
  basis_ = of_kept(basis_);
  rows_.set_x(of_kept(rows_.x()));
  sample_.rows.set_x(of_kept(sample_.rows.x()));
}

Columns Design::contrasts() const {
  const Index d = length(columns_);
  Columns result(basis_.cols(), d + 1, 0.0);
  for (Index k = 0; k < basis_.cols(); ++k) {
    if (intercept_) result(k, d) = basis_(d, k);
    for (Index c = 0; c < d; ++c) {
      result(k, c) = basis_(c, k);
      result(k, d) -= basis_(c, k) * (columns_[c].centre / columns_[c].spread);
    }
  }
  return result;
}

Vector Design::in_user_units(Vector values, bool shifted) const {
  for (Index c = 0; c < length(columns_); ++c) {
    values[c] = values[c] * target_.spread / columns_[c].spread;
  }
  values.back() = 2 * (shifted * target_.centre + values.back() * target_.spread);
  return values;
}

}  // namespace itl::regression
