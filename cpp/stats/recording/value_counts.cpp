#include "stats/recording/value_counts.hpp"

#include <cfloat>

#include "stats/distinct_rows.hpp"
#include "stats/recording/evidence.hpp"

namespace itl::stats {
namespace {

// Joins the values on both sides of each gap that `is_closed`. The commonest stands for them all.
template <class IsClosed>
ValueCounts joined(const ValueCounts& column, IsClosed is_closed) {
  const auto standing = [&](Index k) {
    return std::pair(column.count(k), -std::abs(column.values[k]));
  };
  ValueCounts result;
  for (Index begin = 0, end; begin < column.size(); begin = end) {
    Index best = begin;
    for (end = begin + 1; end < column.size() && is_closed(end - 1); ++end) {
      if (column.gap(end - 1) > 0 && standing(end) > standing(best)) best = end;
    }
    result.values.push_back(column.values[best]);
    result.amounts.append(column.amounts, begin, end);
  }
  return result;
}

bool is_float_noise(const ValueCounts& column, Index k, double noise = kFloatNoise) {
  const auto size = [&](Index j) { return std::abs(column.values[j]); };
  const Index last = column.size() - 1;
  const double typical = std::min(size(last / 2), size(last - last / 2));
  return column.gap(k) <= noise * std::max({size(k), size(k + 1), typical});
}

// A gap over the largest ones near it. Both sides need one, or a run of distinct values far from 0
// would be eaten from its ends. Only rounding errors may do with one side, or with the column's
// end.
double gap_ratio(const ValueCounts& column, Index k) {
  double below = 0, above = 0;
  for (Index j = 1; j <= kClusterValues; ++j) {
    if (k - j >= 0) below = std::max(below, column.gap(k - j));
    if (k + j + 1 < column.size()) above = std::max(above, column.gap(k + j));
  }
  const bool at_end = k < kClusterValues || k + kClusterValues + 1 >= column.size();
  const bool one_side = is_float_noise(column, k, at_end ? kFloatNoise : kDoubleNoise);
  return column.gap(k) / (one_side ? std::max(below, above) : std::min(below, above));
}

// The ratio up to which gaps lie between copies, if far more are that small than chance allows.
double ratio_between_copies(const ValueCounts& column) {
  const std::vector<Index> gaps = mirrored_sample(column.size() - 1);
  std::vector<std::pair<double, Index>> tight;
  for (const Index k : gaps) {
    if (const double ratio = gap_ratio(column, k); is_longer(kClusterGap, ratio))
      tight.emplace_back(ratio, k);
  }
  std::sort(tight.begin(), tight.end());
  double best = kConvincing, found = 0;
  for (Index hits = 1; hits <= length(tight); ++hits) {
    const auto [ratio, k] = tight[hits - 1];
    if (hits < 2 * kClusterValues && !is_float_noise(column, k)) continue;  // It may be one mode.
    // The largest of eight random gaps is under 4 times their mean.
    const double evidence = binomial_evidence(hits, length(gaps), 4 * ratio + DBL_MIN);
    if (evidence > best)
      best = evidence, found = std::min(kClusterValues * ratio + DBL_MIN, kClusterGap);
  }
  return found;
}

}  // namespace

ValueCounts count_values(double* x, Index n, const Amounts& amounts, Context& context) {
  ValueCounts column{Buffer<double>(x, x + n), amounts};
  if (amounts.counts.empty() && amounts.masses.empty()) {
    if (!std::is_sorted(x, x + n)) context.sort(column.values);
  } else if (!std::is_sorted(x, x + n)) {
    const std::vector<Index> order = sort_rows({x, n, 1, 1, 0}, nullptr, nullptr, context).order;
    for (Index i = 0; i < n; ++i) column.values[i] = x[order[i]];
    column.amounts = amounts.in_order(order);
  }
  if (std::adjacent_find(column.values.begin(), column.values.end()) != column.values.end()) {
    column = joined(column, [&](Index k) { return column.gap(k) == 0; });
  }
  while (column.size() > 1) {
    const double low = column.values.front(), high = column.values.back();
    const bool constant = high - low <= 4 * DBL_EPSILON * std::max(-low, high);
    const double limit = ratio_between_copies(column);
    if (limit == 0 && !constant) break;
    std::vector<Index> cluster(column.size(), 0);
    for (Index k = 0; k + 1 < column.size(); ++k) {
      cluster[k + 1] = cluster[k] + !(constant || !is_longer(gap_ratio(column, k), limit));
    }
    ValueCounts fewer = joined(column, [&](Index k) { return cluster[k] == cluster[k + 1]; });
    for (Index i = 0; i < n; ++i) x[i] = fewer.values[cluster[column.find(x[i])]];
    column = std::move(fewer);
    context.checkpoint();
  }
  return column;
}

}  // namespace itl::stats
