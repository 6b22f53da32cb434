#include "stats/recording/tally.hpp"

#include <cfloat>

#include "stats/distinct_rows.hpp"
#include "stats/recording/coarse_copies.hpp"
#include "stats/recording/evidence.hpp"

namespace itl::stats {
namespace {

// Joins the values on both sides of each gap that `is_closed`. The commonest stands for them all.
template <class IsClosed>
Tally joined(const Tally& tally, IsClosed is_closed) {
  const auto standing = [&](Index k) {
    return std::pair(tally.count(k), -std::abs(tally.values[k]));
  };
  Tally result;
  for (Index begin = 0, end; begin < tally.size(); begin = end) {
    Index best = begin;
    for (end = begin + 1; end < tally.size() && is_closed(end - 1); ++end) {
      if (tally.gap(end - 1) > 0 && standing(end) > standing(best)) best = end;
    }
    result.values.push_back(tally.values[best]);
    result.amounts.append(tally.amounts, begin, end);
  }
  return result;
}

bool is_float_noise(const Tally& tally, Index k, double noise = kFloatNoise) {
  const auto size = [&](Index j) { return std::abs(tally.values[j]); };
  const Index last = tally.size() - 1;
  const double typical = std::min(size(last / 2), size(last - last / 2));
  return tally.gap(k) <= noise * std::max({size(k), size(k + 1), typical});
}

// A gap over the largest ones near it. Both sides need one, or a run of distinct values far from 0
// would be eaten from its ends. Only rounding errors may do with one side, or with the column's
// end.
double tightness(const Tally& tally, Index k) {
  double below = 0, above = 0;
  for (Index j = 1; j <= kClusterValues; ++j) {
    if (k - j >= 0) below = std::max(below, tally.gap(k - j));
    if (k + j + 1 < tally.size()) above = std::max(above, tally.gap(k + j));
  }
  const bool at_end = k < kClusterValues || k + kClusterValues + 1 >= tally.size();
  const bool one_side = is_float_noise(tally, k, at_end ? kFloatNoise : kDoubleNoise);
  return tally.gap(k) / (one_side ? std::max(below, above) : std::min(below, above));
}

// The tightness up to which gaps lie between copies, if far more are that tight than chance allows.
double tightness_of_copies(const Tally& tally) {
  const std::vector<Index> gaps = mirrored_sample(tally.size() - 1);
  std::vector<std::pair<double, Index>> tight;
  for (const Index k : gaps) {
    if (const double ratio = tightness(tally, k); ratio < kClusterGap) tight.emplace_back(ratio, k);
  }
  std::sort(tight.begin(), tight.end());
  double best = kConvincing, found = 0;
  for (Index hits = 1; hits <= length(tight); ++hits) {
    const auto [ratio, k] = tight[hits - 1];
    if (hits < 2 * kClusterValues && !is_float_noise(tally, k)) continue;  // It may be one mode.
    // The largest of eight random gaps is under 4 times their mean.
    const double evidence = surprise(hits, length(gaps), 4 * ratio + DBL_MIN);
    if (evidence > best)
      best = evidence, found = std::min(kClusterValues * ratio + DBL_MIN, kClusterGap);
  }
  return found;
}

}  // namespace

Tally tally_of(double* x, Index n, const Amounts& amounts, Context& context) {
  Tally tally{Buffer<double>(x, x + n), amounts};
  if (amounts.counts.empty() && amounts.masses.empty()) {
    if (!std::is_sorted(x, x + n)) context.sort(tally.values);
  } else if (!std::is_sorted(x, x + n)) {
    const std::vector<Index> order = sort_rows({x, n, 1, 1, 0}, nullptr, nullptr, context).order;
    for (Index i = 0; i < n; ++i) tally.values[i] = x[order[i]];
    tally.amounts = amounts.in_order(order);
  }
  if (std::adjacent_find(tally.values.begin(), tally.values.end()) != tally.values.end()) {
    tally = joined(tally, [&](Index k) { return tally.gap(k) == 0; });
  }
  if (const std::optional<Precision> coarse = precision_of_copies(tally.values, tally.amounts)) {
    for (double& value : tally.values) value = coarse->rounded(value);
    for (Index i = 0; i < n; ++i) x[i] = coarse->rounded(x[i]);
    tally = joined(tally, [&](Index k) { return tally.gap(k) == 0; });
  }
  while (tally.size() > 1) {
    const double low = tally.values.front(), high = tally.values.back();
    const bool constant = high - low <= 4 * DBL_EPSILON * std::max(-low, high);
    const double limit = tightness_of_copies(tally);
    if (limit == 0 && !constant) break;
    std::vector<Index> cluster(tally.size(), 0);
    for (Index k = 0; k + 1 < tally.size(); ++k) {
      cluster[k + 1] = cluster[k] + !(constant || tightness(tally, k) <= limit);
    }
    Tally fewer = joined(tally, [&](Index k) { return cluster[k] == cluster[k + 1]; });
    for (Index i = 0; i < n; ++i) x[i] = fewer.values[cluster[tally.find(x[i])]];
    tally = std::move(fewer);
    context.checkpoint();
  }
  return tally;
}

}  // namespace itl::stats
