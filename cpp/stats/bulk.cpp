#include "stats/bulk.hpp"

#include <cmath>
#include <numeric>

#include "stats/moments.hpp"
#include "stats/quantile.hpp"
#include "stats/tuning.hpp"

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
  Index k = 0;
  double before = 0;
  const auto value_at = [&](double share) {
    const double wanted = total * share;
    if (masses.empty()) before = k = std::clamp<Index>(wanted, 0, n - 1);
    for (; k + 1 < n && before + mass(k) < wanted; ++k) before += mass(k);
    const double within = std::clamp((wanted - before) / mass(k), 0.0, 1.0);
    return values[k] + (within - 0.5) * std::min(gap(k - 1), gap(k));
  };
  // Parts overlap, which steadies the result. Each is measured from inside, so that a gap at its
  // end does not count.
  constexpr double kInside = 1e-11;
  constexpr Index kOverlap = 4;
  Vector starts, spacings;
  for (Index mark = 0, marks = kOverlap * parts; mark <= marks; ++mark) {
    const double end = value_at(1.0 * mark / marks - kInside);
    starts.push_back(value_at(1.0 * mark / marks + kInside));
    if (mark >= kOverlap && end > starts[mark - kOverlap])
      spacings.push_back(end - starts[mark - kOverlap]);
    if (4 * mark == marks) bulk.lower_quartile = starts.back();
    if (4 * mark == 3 * marks) bulk.upper_quartile = end;
  }
  // One close pair of rows is no bulk.
  const double lightest = masses.empty() ? 1 : *std::min_element(masses.begin(), masses.end());
  const double share = std::clamp(2 * lightest / total, kDenseParts, 1.0);
  bulk.scale = spacings.empty() ? values[n - 1] - values[0]
                                : quantile(spacings, share) * parts * kNormalAtQuartile;
  if (!is_in_range(bulk.scale)) return bulk;
  constexpr double kFar = kFence, kNear = kFar / 2;  // In scales beyond the quartiles.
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
