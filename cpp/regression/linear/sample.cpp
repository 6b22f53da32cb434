#include "regression/linear/sample.hpp"

#include "infra/sampling.hpp"

namespace itl::regression {
namespace {

constexpr Index kSampleRows = 1000, kSampleRowsPerColumn = 10;

}  // namespace

std::pair<Index, double> lower_the_largest(Vector& values) {
  const auto largest = std::max_element(values.begin(), values.end());
  const double own = std::exchange(*largest, 0), next = largest_magnitude(values);
  *largest = next > 0 ? next : own;
  return {largest - values.begin(), own};
}

Sample draw_sample(const WeightedRows& rows, const Vector& counts,
                   const std::function<Vector()>& leverages) {
  const Index p = rows.x().cols(), size = std::max(kSampleRows, kSampleRowsPerColumn * p);
  const Vector& weights = rows.weights;
  Sample sample;
  Vector draws;
  if (rows.count() <= size) {
    for (Index i = 0; i < rows.count(); ++i) {
      if (weights[i] == 0) continue;
      sample.positions.push_back(i);
      draws.push_back(weights[i]);
    }
    sample.shares = draws;
  } else {
    // Rows that few others resemble, such as those of a rare category, are drawn more often and
    // stand for less.
    Vector odds = leverages ? leverages() : Vector(rows.count());
    for (double& entry : odds) entry = std::max(1.0, entry / (2 * p + 4));
    for (const Index i : even_picks(product(odds, weights), size)) {
      if (sample.positions.empty() || sample.positions.back() != i) {
        sample.positions.push_back(i);
        draws.push_back(0);
        sample.shares.push_back(0);
      }
      draws.back() += 1;
      sample.shares.back() += 1 / odds[i];
    }
  }
  sample.rows = length(draws) == rows.count() ? rows : rows.gather(sample.positions);
  sample.rows.weights = scaled(draws, length(draws) / total(draws));
  Vector repeats;
  for (const Index i : sample.positions) repeats.push_back(counts[i]);
  lower_the_largest(repeats);
  sample.repeats =
      total(repeats) / length(repeats) / *std::min_element(repeats.begin(), repeats.end());
  sample.discounts.assign(draws.size(), 1);
  return sample;
}

}  // namespace itl::regression
