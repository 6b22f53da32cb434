#include "regression/noise/targets.hpp"

#include <algorithm>
#include <cmath>

#include "infra/sampling.hpp"
#include "stats/quantile.hpp"
#include "stats/scale.hpp"

namespace itl::regression::noise {
namespace {

// Logarithms of distances up to this many units stay finite.
constexpr double kFarthest = 1e300;

Vector cells_of(const Vector& values, const Vector& weights) {
  const Index n = length(values);
  std::vector<Index> order = first_indices(n);
  std::sort(order.begin(), order.end(), [&](Index a, Index b) { return values[a] < values[b]; });
  const double all = total(weights);
  Vector cells(n);
  for (Index begin = 0, end = 0; begin < n; begin = end) {
    const double value = values[order[begin]];
    double tied = 0, reach = 0;
    for (; end < n && values[order[end]] == value; ++end) tied += weights[order[end]];
    // No further than half of the others, so that gross errors do not widen a cell.
    double left = std::min(tied - 1, (all - tied) / 2);
    for (Index below = begin - 1, above = end; left > 1e-6 && (below >= 0 || above < n);) {
      const double down = below >= 0 ? value - values[order[below]] : kInfinity;
      const double up = above < n ? values[order[above]] - value : kInfinity;
      reach = std::min(down, up);
      left -= weights[order[down <= up ? below-- : above++]];
    }
    for (Index k = begin; k < end; ++k) cells[order[k]] = reach;
  }
  return cells;
}

}  // namespace

Targets::Targets(const Vector& values, const Vector& weights) : values(values), weights(weights) {
  double least = kInfinity, greatest = -kInfinity;
  std::vector<Index> used;
  for (Index i = 0; i < length(values); ++i) {
    if (!(weights[i] > 0)) continue;
    used.push_back(i);
    least = std::min(least, values[i]), greatest = std::max(greatest, values[i]);
  }
  for (const Index k : sample_positions(length(used), kSampledRows)) sample.push_back(used[k]);

  const Vector sampled = gathered(values, sample), counts = gathered(weights, sample);
  centre = stats::median(sampled, counts);
  unit = stats::robust_deviation(sampled, counts, centre);
  if (!(unit > 0)) unit = greatest > least ? greatest - least : 1;
  cells = cells_of(sampled, counts);
  for (double& cell : cells) cell /= unit;
  const auto mass_to = [&](double end) {
    return std::log1p(std::clamp(std::abs(end - centre) / unit, 1.0, kFarthest) / kBackgroundReach);
  };
  background_mass = mass_to(least) + mass_to(greatest);
}

}  // namespace itl::regression::noise
