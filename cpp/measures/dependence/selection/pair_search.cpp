#include "measures/dependence/selection/pair_search.hpp"

#include <cmath>

#include "infra/sampling.hpp"

namespace itl::measures {
namespace {

constexpr Index kSearchedCells = 4, kSearchedLevels = 12;
constexpr Index kMostSearchedColumns = 1000, kLeastSearchedRows = 2000, kMostFoundPairs = 16;
constexpr double kMostVisits = 4e8;  // Of a row by a pair, for each two predictors.

// Chi-square less its mean, and the count of its terms. An entry's curvature gets 1 more, so that
// a single row of a rare class cannot decide.
std::pair<double, double> excess_chi_square(const Layout& layout, const Derivatives& derivatives) {
  const Vector sums = tally(layout, derivatives);
  double excess = 0, terms = 0;
  for (Index k = 0; k < length(sums); k += 2) {
    const double weight = 1 / (sums[k + 1] + 1);
    excess += (sums[k] * sums[k] - sums[k + 1]) * weight;
    terms += sums[k + 1] * weight;
  }
  return {excess, terms};
}

std::vector<Index> largest_first(const Vector& values) {
  std::vector<Index> order = first_indices(length(values));
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return values[a] > values[b]; });
  return order;
}

}  // namespace

std::vector<std::pair<Index, Index>> interacting_pairs(const std::vector<RankedColumn>& columns,
                                                       const Vector& promise,
                                                       const Derivatives& derivatives,
                                                       Context& context) {
  const std::vector<Index> candidates = largest_first(promise);
  const Index d = std::min(length(candidates), kMostSearchedColumns);
  const Index width = length(derivatives) / columns[0].rows;
  const double per_row = d * d / 2.0 * ceil_div(width, 4);
  const std::vector<Index> rows = sample_positions(
      columns[0].rows, std::max(kLeastSearchedRows, static_cast<Index>(kMostVisits / per_row)));
  Derivatives sampled(rows.size() * width);
  for (Index i = 0; i < length(rows); ++i) {
    std::copy_n(&derivatives[rows[i] * width], width, &sampled[i * width]);
  }

  std::vector<Cells> cells(d);
  Vector alone(d);
  context.parallel_for(d, 20.0 * d * length(rows), [&](Index a, int) {
    const RankedColumn& column = columns[candidates[a]];
    std::vector<Rank> ranks(rows.size());
    for (Index i = 0; i < length(rows); ++i) ranks[i] = column.ranks[rows[i]];
    cells[a] = cells_of({ranks.data(), length(rows), column.is_discrete}, Spacing::kEven,
                        kSearchedCells, kSearchedLevels);
    alone[a] = excess_chi_square({&cells[a], nullptr}, sampled).first;
  });

  // Each column keeps its best partner among those before it.
  Vector scores(d, 0.0);
  std::vector<Index> partners(d);
  context.parallel_for(d, 4 * per_row * length(rows), [&](Index a, int) {
    for (Index b = 0; b < a; ++b) {
      context.checkpoint();
      const auto [excess, terms] = excess_chi_square({&cells[a], &cells[b]}, sampled);
      const double score = (excess - alone[a] - alone[b]) / std::sqrt(terms + 1);
      if (score > scores[a]) scores[a] = score, partners[a] = b;
    }
  });
  const std::vector<Index> order = largest_first(scores);
  std::vector<std::pair<Index, Index>> pairs;
  for (Index k = 0; k < std::min(d, kMostFoundPairs) && scores[order[k]] > 0; ++k) {
    pairs.emplace_back(candidates[order[k]], candidates[partners[order[k]]]);
  }
  return pairs;
}

}  // namespace itl::measures
