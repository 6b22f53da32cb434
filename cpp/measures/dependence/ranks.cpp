#include "measures/dependence/ranks.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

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
  // Newton's method walks out from the centre, each quantile starting from the last.
  double z = 0, density = std::exp(-kLogSqrt2Pi), reached = 0.5;
  for (Index k = rows / 2; k > 0; --k) {
    const double share = static_cast<double>(k) / rows;
    for (double step; std::abs(step = (share - reached) / density) > 1e-9;) {
      z += step * (1 + z * step / 2);
      density = std::exp(-z * z / 2 - kLogSqrt2Pi);
      reached = std::erfc(-z / std::sqrt(2.0)) / 2;
    }
    densities_[k] = densities_[rows - k] = rows * (density - z * (share - reached));
  }
}

}  // namespace itl::measures
