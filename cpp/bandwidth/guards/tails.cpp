#include "bandwidth/guards/tails.hpp"

#include <cmath>

#include "stats/moments.hpp"
#include "stats/tuning.hpp"

namespace itl::bandwidth {

Backgrounds backgrounds_for(const DistinctRows& rows, const Width& width) {
  const double n = rows.independent;
  // With each further column, the density of a sample's outermost rows falls by e² or less.
  double unit = -std::max(2.0 * width.dims - 3, 0.0), tail = 0;
  bool has_outliers = false;
  for (Index a = 0; a < width.dims; ++a) {
    unit -= std::log(std::hypot(rows.bulks[a].scale, width.diagonal(a)));
    tail = std::max(tail, rows.bulks[a].tail_density);
    has_outliers |= rows.bulks[a].reach() > stats::kFence;
  }
  // A sample runs out at about one row per scale. A background also hides the mass that a narrow
  // kernel fails to spread into the tails; that bias stays a fixed share of the kernel's own if the
  // level falls as the width's square does.
  const double highest = stats::kHighestBackground * std::pow(n, -0.4);
  const auto level = [&](double density) { return unit + std::log(std::min(density, highest)); };
  const double heavy = level(std::max(2 * tail, 1 / n));

  const Buffer<Index> near =
      has_outliers ? rows_within(rows.points, rows.bulks, stats::kFence) : Buffer<Index>();
  if (has_outliers && length(near) < 2) return {heavy, heavy};
  const double kurtosis =
      has_outliers ? stats::largest_kurtosis(rows.points.gather(near.data(), length(near)),
                                             rows.weights.gather(near.data(), length(near)))
                   : stats::largest_kurtosis(rows.points, rows.weights);
  const double errors = std::hypot(stats::kKurtosisErrors, std::sqrt(2 * std::log(width.dims)));
  const double tolerance = errors * std::sqrt(24 / n) + stats::kKurtosisSkew / n;
  if (!(kurtosis <= 3 + tolerance)) return {heavy, heavy};
  return {level(1 / n), has_outliers ? level(stats::kOutlierRows / n) : kNoBackground};
}

}  // namespace itl::bandwidth
