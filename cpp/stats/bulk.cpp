#include "stats/bulk.hpp"

#include <cmath>
#include <numeric>

#include "stats/moments.hpp"
#include "stats/quantile.hpp"

namespace itl::stats {

Bulk bulk_of(const Buffer<double>& values, const Buffer<double>& masses) {
  constexpr double kNormalAtQuartile = 0.3178;
  const Index n = length(values), parts = 4 * std::clamp<Index>(n / 20, 1, 4);
  Bulk bulk{0, values[0], values[0], values[0], values[n - 1]};
  if (n == 1) return bulk;
  const double total = masses.empty() ? n : std::accumulate(masses.begin(), masses.end(), 0.0);
  const auto mass = [&](Index k) { return masses.empty() ? 1 : masses[k]; };
  const auto gap = [&](Index k) {
    return k < 0 || k > n - 2 ? kInfinity : values[k + 1] - values[k];
  };
  // Each value's mass is spread over a cell as wide as its nearer gap, so that ties leave no steps
  // in the quantiles, and a far value does not stretch its neighbour.
  std::vector<double> spacings;
  double last = values[0], before = 0;
  for (Index part = 0, k = 0; part <= parts; ++part) {
    const double wanted = total * part / parts;
    if (masses.empty()) before = k = std::max<Index>(std::ceil(wanted) - 1, 0);
    for (; k + 1 < n && before + mass(k) < wanted; ++k) before += mass(k);
    const double share = wanted > before ? std::min((wanted - before) / mass(k), 1.0) : 0;
    const double next = values[k] + (share - 0.5) * std::min(gap(k - 1), gap(k));
    if (part > 0 && next > last) spacings.push_back(next - last);
    if (4 * part == parts) bulk.lower_quartile = next;
    if (4 * part == 3 * parts) bulk.upper_quartile = next;
    last = next;
  }
  bulk.scale = spacings.empty() ? values[n - 1] - values[0]
                                : quantile(spacings, 0.5) * parts * kNormalAtQuartile;
  check_range(bulk.scale);
  constexpr double kNear = 2.5, kFar = 5;  // In scales beyond the quartiles.
  const auto mass_between = [&](double low, double high) {
    const Index begin = std::upper_bound(values.begin(), values.end(), low) - values.begin();
    const Index end = std::lower_bound(values.begin() + begin, values.end(), high) - values.begin();
    return masses.empty() ? end - begin
                          : std::accumulate(masses.begin() + begin, masses.begin() + end, 0.0);
  };
  const double near = kNear * bulk.scale, far = kFar * bulk.scale;
  const double below = mass_between(bulk.lower_quartile - far, bulk.lower_quartile - near);
  const double above = mass_between(bulk.upper_quartile + near, bulk.upper_quartile + far);
  bulk.tail_density =
      std::min((below + above) / 2, 2 * std::min(below, above)) / ((kFar - kNear) * total);
  return bulk;
}

Buffer<Index> rows_within(const Columns& points, const std::vector<Bulk>& bulks, double fence) {
  Buffer<Index> rows(points.rows());
  std::iota(rows.begin(), rows.end(), 0);
  for (Index a = 0; a < points.cols(); ++a) {
    const Bulk bulk = bulks[a];
    const double margin = fence * bulk.deviation(), *x = points.col(a);
    const double low = bulk.lower_quartile - margin, high = bulk.upper_quartile + margin;
    const auto far = [=](Index i) { return x[i] < low || x[i] > high; };
    rows.erase(std::remove_if(rows.begin(), rows.end(), far), rows.end());
  }
  return rows;
}

}  // namespace itl::stats
