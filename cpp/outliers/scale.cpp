#include "outliers/scale.hpp"

#include <cmath>

#include "infra/simd.hpp"
#include "outliers/tuning.hpp"
#include "stats/quantile.hpp"

namespace itl::outliers {
namespace {

constexpr double kFarthestSpans = 1e300;

struct ValueCounts {
  Vector values, counts;
};

ValueCounts value_counts(const Sample& sample, Index column) {
  const MatrixView rows = sample.view();
  Vector cells;
  for (Index i = 0; i < rows.rows; ++i) {
    if (!std::isnan(rows(i, column))) cells.insert(cells.end(), sample.counts[i], rows(i, column));
  }
  std::sort(cells.begin(), cells.end());
  ValueCounts found;
  for (const double cell : cells) {
    if (found.values.empty() || cell != found.values.back()) {
      found.values.push_back(cell), found.counts.push_back(0);
    }
    ++found.counts.back();
  }
  return found;
}

// Halves keep the difference of any two doubles finite.
double in_spans(const Scale& scale, double cell) {
  return (cell / 2 - scale.origin / 2) / scale.half_span;
}

double within_fences(double spans) { return std::clamp(spans, -kFenceRoom, 1 + kFenceRoom); }

Scale scale_of_numbers(const ValueCounts& column) {
  const auto& [values, counts] = column;
  const Index last = length(values) - 1;
  const Index trimmed = last < 3 ? 0 : 1 + static_cast<Index>(kTrimmedValues * last);
  Scale scale;
  scale.origin = values[trimmed];
  scale.half_span =
      std::max(values[last - trimmed] / 2 - scale.origin / 2, std::numeric_limits<double>::min());
  Vector fenced, steps;
  for (const double value : values) fenced.push_back(within_fences(in_spans(scale, value)));
  for (Index k = 0; k < last; ++k) steps.push_back(fenced[k + 1] - fenced[k]);
  scale.mean = dot(fenced, counts) / total(counts);
  for (double& spans : fenced) spans = std::pow(spans - scale.mean, 2);
  scale.deviation = std::sqrt(dot(fenced, counts) / total(counts)) + kTie;
  scale.blur = kBlur * std::pow(stats::median(steps) / scale.deviation, 2) + kLeastVariance;
  return scale;
}

Scale scale_of_levels(const ValueCounts& column) {
  Scale scale;
  for (Index k = 0; k < length(column.values); ++k) {
    if (column.counts[k] < 2) continue;
    scale.levels.push_back(column.values[k]), scale.shares.push_back(column.counts[k]);
  }
  scale.shares.push_back(std::max(total(column.counts) - total(scale.shares), 1.0));
  scale.shares = scaled(scale.shares, 1 / total(scale.shares));
  return scale;
}

void add_surprises(const Scale& scale, const double* codes, Index count, double* sums) {
  if (scale.has_levels()) {
    for (Index i = 0; i < count; ++i) {
      if (std::isnan(codes[i])) continue;
      sums[i] -= std::log(scale.shares[static_cast<Index>(codes[i])]) + scale.mean_surprise;
    }
    return;
  }
  for (Index i = 0; i < count; i += simd::kLanes) {
    const simd::Vec places = simd::load(codes + i);
    const simd::Vec surprises = (kFreedom + 1) / 2 * simd::log(1.0 + places * places / kFreedom);
    const simd::Vec added = places == places ? surprises - scale.mean_surprise : simd::Vec{};
    simd::store_first(sums + i, simd::load_first(sums + i, count - i) + added, count - i);
  }
}

}  // namespace

double Scale::code(double cell) const {
  if (std::isnan(cell)) return cell;
  if (has_levels()) {
    const auto found = std::lower_bound(levels.begin(), levels.end(), cell);
    return found != levels.end() && *found == cell ? found - levels.begin() : length(levels);
  }
  const double spans = in_spans(*this, cell), fenced = within_fences(spans);
  const double beyond = std::min(std::abs(spans - fenced), kFarthestSpans);
  return (fenced - mean + (beyond > 0 ? std::copysign(std::log1p(beyond), spans) : 0)) / deviation;
}

Scale scale_of(const Sample& sample, Index column, bool discrete) {
  ValueCounts found = value_counts(sample, column);
  const Index size = length(found.values);
  Scale scale = discrete || size < 2 ? scale_of_levels(found) : scale_of_numbers(found);
  const Columns codes = coded({scale}, {found.values.data(), size, 1, 1, 0}, 0, size);
  if (size > 0) {
    scale.mean_surprise =
        dot(marginal_surprises({scale}, codes), found.counts) / total(found.counts);
  }
  return scale;
}

Columns coded(const std::vector<Scale>& scales, const MatrixView& table, Index first, Index count) {
  Columns codes(count, table.cols);
  for (Index c = 0; c < table.cols; ++c) {
    for (Index i = 0; i < count; ++i) codes(i, c) = scales[c].code(table(first + i, c));
  }
  return codes;
}

Vector marginal_surprises(const std::vector<Scale>& scales, const Columns& codes) {
  Vector sums(codes.rows(), 0.0);
  for (Index c = 0; c < codes.cols(); ++c) {
    add_surprises(scales[c], codes.col(c), codes.rows(), sums.data());
  }
  return sums;
}

}  // namespace itl::outliers
