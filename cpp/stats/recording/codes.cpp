#include "stats/recording/codes.hpp"

#include <algorithm>
#include <cmath>

#include "stats/quantile.hpp"

namespace itl::stats {

std::optional<std::pair<double, double>> range_before_gap(const Vector& sample, double low,
                                                          double high) {
  constexpr double kWideGap = 10;  // In widths of the range.
  const double centre = median(sample, {}, Side::kUpper);
  const double reach = std::max(high - centre, centre - low) / (2 * kWideGap);
  double first = centre, last = centre, gap = kInfinity;
  Index far = 0;
  for (const double value : sample) {
    if (const double distance = std::abs(value - centre); distance > reach) {
      gap = std::min(gap, distance);
      ++far;
    } else {
      first = std::min(first, value);
      last = std::max(last, value);
    }
  }
  const bool varies = last - first > 1e-12 * std::abs(centre);
  const bool apart = varies && 3 * far <= length(sample) && gap > kWideGap * (last - first);
  return apart ? std::optional(std::pair(first, last)) : std::nullopt;
}

}  // namespace itl::stats
