#include "measures/dependence/axis.hpp"

#include <cmath>
#include <functional>
#include <numeric>

namespace itl::measures {
namespace {

double entropy_of(const std::vector<Rank>& below) {
  std::vector<Rank> counts;
  for (Index r = 0; r + 1 < length(below); ++r) {
    if (below[r + 1] - below[r] > 1) counts.push_back(below[r + 1] - below[r]);
  }
  std::sort(counts.begin(), counts.end());  // So that renaming levels changes no digit.
  const double rows = below.back();
  double sum = (rows - std::reduce(counts.begin(), counts.end())) * std::log(rows);
  for (const Rank count : counts) sum += count * std::log(rows / count);
  return sum / rows;
}

template <class Value>
Buffer<Value> by_row(const RankedColumn& column, const Buffer<Value>& by_rank) {
  Buffer<Value> values(column.rows);
  for (Index i = 0; i < column.rows; ++i) values[i] = by_rank[column.ranks[i]];
  return values;
}

Binning halvings_of(const RankedColumn& column, const std::vector<Rank>& below, int bits,
                    bool reversed) {
  const Index n = column.rows, distinct = length(below) - 1;
  const double cells = std::ldexp(1.0, bits - 1), per_half_row = cells / (2 * n);
  Binning halvings{{}, std::vector<Rank>(static_cast<Index>(cells * 4 / 3) + 2, 0)};
  Buffer<std::uint32_t> cell_of(distinct);
  for (Index r = 0; r < distinct; ++r) {
    const Index middle = reversed ? 2 * n - below[r] - below[r + 1] : below[r] + below[r + 1];
    cell_of[r] = static_cast<std::uint32_t>(middle * per_half_row + cells / 3);
    halvings.below[cell_of[r] + 1] += below[r + 1] - below[r];
  }
  std::partial_sum(halvings.below.begin(), halvings.below.end(), halvings.below.begin());
  halvings.cells = by_row(column, cell_of);
  return halvings;
}

}  // namespace

Axis::Axis(const RankedColumn& column, const NormalScores& normal)
    : rows(column.rows), is_discrete(column.is_discrete) {
  const std::vector<Rank> below = rows_below(column);
  entropy = entropy_of(below);
  const auto values = std::inner_product(below.begin() + 1, below.end(), below.begin(), Index{0},
                                         std::plus<>(), std::not_equal_to<>());
  is_tied = values < rows;
  if (is_discrete || kRowsPerCode * values <= rows) {
    levels.cells.resize(rows);
    std::copy_n(column.ranks, rows, levels.cells.begin());
    levels.below = below;
  }
  if (is_discrete) return;
  for (bits = 1; Index{1} << (bits - 1) < rows;) ++bits;
  for (const bool reversed : {false, true}) {
    sides[reversed] = halvings_of(column, below, bits, reversed);
  }
  Buffer<std::int32_t> score_of(below.size() - 1, 0);
  for (Index r = 0; r < length(score_of); ++r) {
    if (below[r] == below[r + 1]) continue;
    const double score = normal.over(below[r], below[r + 1]) / kScoreUnit;
    score_of[r] = static_cast<std::int32_t>(score + std::copysign(0.5, score));
  }
  scores = by_row(column, score_of);
}

}  // namespace itl::measures
