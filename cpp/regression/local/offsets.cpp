#include "regression/local/offsets.hpp"

#include "stats/decompositions.hpp"

namespace itl::regression::local {
namespace {

constexpr int kVarianceSteps = 5;

Vector times(const Columns& places, const Vector& coefficients) {
  Vector sums(places.rows(), 0.0);
  for (Index a = 0; a < places.cols(); ++a) {
    for (Index i = 0; coefficients[a] != 0 && i < places.rows(); ++i) {
      sums[i] += coefficients[a] * places(i, a);
    }
  }
  return sums;
}

}  // namespace

Vector Offsets::at(const Columns& places) const { return times(places, effects); }

Vector Offsets::leverages_at(const Columns& places) const {
  return times(places, scaled(leverages, Layout::kLevelPlace));
}

Offsets level_offsets(const Layout& layout, const Columns& places, const Sites& sites) {
  const Index axes = layout.axes();
  Offsets offsets{Vector(axes, 0.0), Vector(axes, 0.0)};
  if (axes == layout.columns()) return offsets;
  const auto is_random = [&](Index a) {
    return a < axes && layout.levels()[layout.column_of(a)] > 2;
  };

  // The normal equations of the axes and an intercept. Most of a row's entries are 0.
  const double n = sites.observations();
  Columns gram(axes + 1, axes + 1, 0.0);
  Vector right(axes + 1, 0.0);
  double squares = 0;
  std::vector<std::pair<Index, double>> entries;
  for (Index s = 0; s < sites.count(); ++s) {
    entries.clear();
    for (Index a = 0; a < axes; ++a) {
      const bool is_rank = layout.is_numeric(layout.column_of(a));
      if (places(s, a) != 0) entries.emplace_back(a, places(s, a) / (is_rank ? n : 1));
    }
    entries.emplace_back(axes, 1);
    const double weight = sites.caps[s] * sites.weights[s];
    for (const auto& [a, x] : entries) {
      right[a] += weight * x * sites.means[s];
      for (const auto& [b, z] : entries) gram(a, b) += weight * x * z;
    }
    squares += sites.loss(s, 0, 0);
  }

  // Each column's ridge is the noise's variance over its effects', by Schall's fixed point. Levels
  // that occur once cannot be told from noise, so the ridge rises as the repeats run out.
  Vector ridges(layout.columns(), 1.0);
  for (int step = 0; step < kVarianceSteps; ++step) {
    Columns penalised = gram;
    for (Index a = 0; a < axes; ++a) {
      const Index c = layout.column_of(a), levels = layout.levels()[c];
      ridges[c] = std::max(ridges[c], levels / std::max(n - levels, 1e-3) / 2);
      penalised(a, a) += is_random(a) ? ridges[c] : 1e-6;
    }
    const stats::Cholesky factor(penalised);
    const Vector solution = factor.solve(right);
    const Columns inverse = factor.inverse();
    Vector degrees(layout.columns(), 0.0), sizes(layout.columns(), 1e-300);
    for (Index a = 0; a < axes; ++a) {
      if (!is_random(a)) continue;
      const Index c = layout.column_of(a);
      offsets.effects[a] = solution[a], offsets.leverages[a] = 1 / penalised(a, a);
      degrees[c] += 1 - ridges[c] * inverse(a, a), sizes[c] += solution[a] * solution[a];
    }
    const double variance = std::max(squares - dot(solution, right), 0.0) / n;
    for (Index c = 0; c < layout.columns(); ++c) {
      ridges[c] = std::min(variance * degrees[c] / sizes[c], 1e3 * n);
    }
  }
  return offsets;
}

}  // namespace itl::regression::local
