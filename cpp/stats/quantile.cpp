#include "stats/quantile.hpp"

#include <algorithm>
#include <functional>

namespace itl::stats {

double order_statistic(double* values, Index count, Index rank) {
  // Near an end, a small heap turns most values away with one well-predicted comparison.
  if (const Index above = count - 1 - rank; 32 * above < count) {
    std::partial_sort(values, values + above + 1, values + count, std::greater<>());
    return values[above];
  }
  if (32 * rank < count) {
    std::partial_sort(values, values + rank + 1, values + count);
  } else {
    std::nth_element(values, values + rank, values + count);
  }
  return values[rank];
}

double quantile(Vector values, double share) {
  const Index count = length(values);
  return order_statistic(values.data(), count, static_cast<Index>(share * (count - 1)));
}

double median(Vector values, const Vector& weights, Side side) {
  const Index count = length(values);
  if (weights.empty()) {
    return order_statistic(values.data(), count, (count - (side == Side::kLower)) / 2);
  }
  return weighted_quantile(values, weights, side == Side::kLower ? 0.5 : 0.5 + kTie);
}

double weighted_quantile(const Vector& values, const Vector& weights, double share) {
  const Index count = length(values);
  std::vector<std::pair<double, double>> pairs(count);
  for (Index i = 0; i < count; ++i) pairs[i] = {values[i], weights[i]};
  double wanted = (1 - kTie) * share * total(weights);
  auto begin = pairs.begin(), end = pairs.end();
  while (end - begin > 1) {
    const auto middle = begin + (end - begin) / 2;
    std::nth_element(begin, middle, end, [](auto& a, auto& b) { return a.first < b.first; });
    double below = 0;
    for (auto pair = begin; pair < middle; ++pair) below += pair->second;
    if (below >= wanted) {
      end = middle;
    } else {
      begin = middle;
      wanted -= below;
    }
  }
  return begin->first;
}

}  // namespace itl::stats
