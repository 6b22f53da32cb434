#include "bandwidth/guards/tails.hpp"

#include <cmath>

#include "stats/moments.hpp"

namespace itl::bandwidth {

Tails tails_of(const Columns& points, const Columns& weights, const std::vector<Bulk>& bulks,
               double rows) {
  // Kurtosis cannot show an outlier among very few rows, or one among very many.
  const bool compact = std::all_of(bulks.begin(), bulks.end(),
                                   [&](const Bulk& bulk) { return bulk.reach() < 7 + 100 / rows; });
  // A normal column passes the first limit about 998 times in 1,000, and the second 97 in 100.
  const double error = std::sqrt(24 / rows);
  if (compact && stats::largest_kurtosis(points, weights) <=
                     3 + (3.3 + 0.4 * std::log(points.cols())) * error + 40 / rows) {
    return Tails::kLight;
  }
  const Buffer<Index> near = rows_within(points, bulks, 5);
  if (length(near) < 2 || length(near) == points.rows()) return Tails::kHeavy;
  const double kurtosis = stats::largest_kurtosis(points.gather(near.data(), length(near)),
                                                  weights.gather(near.data(), length(near)));
  return kurtosis <= 3 + 2 * error ? Tails::kStrays : Tails::kHeavy;
}

Backgrounds backgrounds_for(const std::vector<Bulk>& bulks, const Width& width, double rows) {
  // With each further column, the density of a sample's outermost rows falls by e² or less.
  double unit = -std::max(2.0 * width.dims - 3, 0.0), tail = 0;
  for (Index a = 0; a < width.dims; ++a) {
    unit -= std::log(std::hypot(bulks[a].scale, width.diagonal(a)));
    tail = std::max(tail, bulks[a].tail_density);
  }
  // A background forgives the mass that a narrow kernel fails to spread into the tails. That bias
  // stays a fixed share of the kernel's own if the level falls as the width's square does.
  const double highest = 0.13 * std::pow(rows, -0.4);
  const auto level = [&](double density) { return unit + std::log(std::min(density, highest)); };
  return {level(1e-4 / rows), level(1 / rows), level(std::max(2 * tail, 1 / rows))};
}

}  // namespace itl::bandwidth
