#include "measures/dependence/ranks.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "stats/special_functions.hpp"

namespace itl::measures {

void rank_rows(const double* values, const Index* order, Index rows, Rank* ranks) {
  Rank rank = 0;
  for (Index k = 0; k < rows; ++k) {
    const double value = values[order[k]];
    rank += k > 0 && value != values[order[k - 1]];
    ranks[order[k]] = std::isnan(value) ? kMissing : rank;
  }
}

std::vector<Rank> rows_below(const RankedColumn& column) {
  std::vector<Rank> below(*std::max_element(column.ranks, column.ranks + column.rows) + 2, 0);
  for (Index i = 0; i < column.rows; ++i) ++below[column.ranks[i] + 1];
  std::partial_sum(below.begin(), below.end(), below.begin());
  return below;
}

NormalScores::NormalScores(Index rows) : densities_(rows + 1, 0.0) {
  for (Index k = 1; k <= rows / 2; ++k) {
    const double share = static_cast<double>(k) / rows;
    const double density = stats::normal_density(stats::normal_quantile(share, 1 - share));
    densities_[k] = densities_[rows - k] = rows * density;
  }
}

}  // namespace itl::measures
