#include "regression/local/scales.hpp"

#include "regression/interpolation.hpp"
#include "stats/quantile.hpp"
#include "stats/scale.hpp"

namespace itl::regression::local {
namespace {

Vector ascending(const Columns& table, Index column, Context& context) {
  Vector values(table.col(column), table.col(column) + table.rows());
  if (!std::is_sorted(values.begin(), values.end())) context.sort(values);
  return values;
}

double deviation_of(const Vector& sorted) {
  return stats::robust_deviation(sorted, {}, sorted[sorted.size() / 2]);
}

}  // namespace

Scale scale_of(const Layout& layout, const Columns& table, Context& context) {
  const Vector ones(layout.columns(), 1.0);
  Scale scale{layout.places_of(table.view()), ones, ones, ones};
  for (Index c = 0; c < layout.columns(); ++c) {
    if (!layout.is_numeric(c)) continue;
    const Vector values = ascending(table, c, context);
    const double range = values.back() - values.front();
    if (range == 0) continue;
    const double deviation = std::max(deviation_of(values), 1e-15 * range);
    Vector gaps;
    for (Index i = 1; i < length(values); ++i) {
      const double gap = values[i] - values[i - 1];
      if (gap > kEqualWithin * deviation) gaps.push_back(gap);
    }
    scale.ranges[c] = range, scale.deviations[c] = deviation;
    scale.gaps[c] = gaps.empty() ? kEqualWithin * deviation : stats::median(std::move(gaps));
  }
  return scale;
}

Columns ranks_of(const Layout& layout, const Columns& table, const Vector& weights,
                 Context& context) {
  Columns ranks = table;
  for (Index c = 0; c < layout.columns(); ++c) {
    if (!layout.is_numeric(c)) continue;
    const double* x = table.col(c);
    std::vector<Index> order = first_indices(table.rows());
    if (!std::is_sorted(x, x + table.rows())) {
      context.sort(order,
                   [=](Index a, Index b) { return std::pair(x[a], a) < std::pair(x[b], b); });
    }
    const double equal_within = kEqualWithin * deviation_of(ascending(table, c, context));
    double below = 0;
    for (Index begin = 0, end = 0; begin < table.rows(); begin = end) {
      double tied = 0;
      for (; end < table.rows() && x[order[end]] - x[order[begin]] <= equal_within; ++end) {
        tied += weights[order[end]];
      }
      for (Index k = begin; k < end; ++k) ranks(order[k], c) = below + tied / 2;
      below += tied;
    }
  }
  return ranks;
}

Columns carried(const Layout& layout, const Columns& from, const Columns& to, Columns places,
                Context& context) {
  for (Index a = 0; a < layout.axes(); ++a) {
    if (!layout.is_numeric(layout.column_of(a))) continue;
    const Vector knots = ascending(from, a, context), values = ascending(to, a, context);
    for (Index i = 0; i < places.rows(); ++i)
      places(i, a) = Between(knots, places(i, a)).of(values);
  }
  return places;
}

}  // namespace itl::regression::local
