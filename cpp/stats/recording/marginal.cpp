#include "stats/recording/marginal.hpp"

#include <cmath>
#include <tuple>

#include "infra/sampling.hpp"

namespace itl::stats {
namespace {

// Joins each sorted value to the one before it, if that is within `distance`.
void join(Marginal& marginal, double distance) {
  const Index n = length(marginal.values);
  double* x = marginal.values.data();
  Index joins = 0;
  for (Index i = 1; i < n; ++i) joins += x[i] - x[i - 1] <= distance;
  if (joins == 0) return;
  Amounts totals;
  totals.counts.reserve(n - joins);
  for (Index begin = 0, end; begin < n; begin = end) {
    for (end = begin + 1; end < n && x[end] - x[end - 1] <= distance;) ++end;
    x[totals.counts.size()] = x[begin];
    totals.append(marginal.amounts, begin, end);
  }
  marginal.values.resize(n - joins);
  marginal.amounts = std::move(totals);
}

// The distance below which values differ by floating-point error alone, as 0.1 + 0.2 and 0.3 do;
// 0 if there is no sign of that.
double noise_level(const Buffer<double>& distinct) {
  // Noise is at most a few float32 roundings, and is far smaller than the next larger gaps.
  constexpr double kLargestNoise = 1e-6, kClearJump = 1e3;
  const Index n = length(distinct);
  if (n < 4) return 0;
  const auto gaps = sample_of(n - 1, 128, [&](Index k) { return distinct[k + 1] - distinct[k]; });
  const double size = std::max(std::abs(distinct[n / 3]), std::abs(distinct[n - 1 - n / 3]));
  const double smallest = *std::min_element(gaps.begin(), gaps.end());
  if (smallest > kLargestNoise * size) return 0;
  std::vector<double> sorted = gaps;
  std::sort(sorted.begin(), sorted.end());
  const Index count = length(sorted), few = std::max<Index>(2, count / 20);
  for (Index k = count - few; k >= std::max<Index>(1, count / 20); --k) {
    if (sorted[k - 1] <= kLargestNoise * size && sorted[k] > kClearJump * sorted[k - 1]) {
      return std::sqrt(sorted[k]) * std::sqrt(sorted[k - 1]);
    }
  }
  return 0;
}

}  // namespace

Marginal marginal_of(double* x, Index n, const Amounts& amounts, Context& context) {
  Marginal marginal{Buffer<double>(x, x + n), amounts};
  Index descents = 0;
  for (Index i = 1; i < n; ++i) descents += x[i] < x[i - 1];
  if (descents && amounts.counts.empty() && amounts.masses.empty()) {
    context.sort(marginal.values);
  } else if (descents) {
    std::vector<std::pair<double, Index>> keys(n);
    for (Index i = 0; i < n; ++i) keys[i] = {x[i], i};
    context.sort(keys);
    std::vector<Index> order(n);
    for (Index i = 0; i < n; ++i) std::tie(marginal.values[i], order[i]) = keys[i];
    marginal.amounts = amounts.in_order(order);
  }
  join(marginal, 0);
  if (const double noise = noise_level(marginal.values); noise > 0) {
    join(marginal, noise);
    for (Index i = 0; i < n; ++i) x[i] = marginal.values[marginal.find(x[i])];
  }
  return marginal;
}

}  // namespace itl::stats
