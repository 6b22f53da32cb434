// Columns as ranks, which is all that the measures of dependence see of them.
#pragma once

#include <cstdint>
#include <vector>

#include "infra/vectors.hpp"

namespace itl::measures {

// A row's position among its column's distinct values, from 0.
using Rank = std::int32_t;
inline constexpr Rank kMissing = -1;
inline constexpr Index kMostRankedRows = 1 << 29;
// Numbers may be codes of levels if each has this many rows, on average.
inline constexpr Index kRowsPerCode = 4;

struct RankedColumn {
  const Rank* ranks;
  Index rows;
  bool is_discrete;  // Then the order of the ranks means nothing.
};

// `order` lists the rows by ascending value, with NaN last.
void rank_rows(const double* values, const Index* order, Index rows, Rank* ranks);

// Entry r is the number of rows ranked below r, and the last is the number of rows. None is
// missing.
std::vector<Rank> rows_below(const RankedColumn& column);

// The mean of a standard normal variable over any run of `rows` equally likely intervals.
class NormalScores {
 public:
  explicit NormalScores(Index rows);

  double over(Index begin, Index end) const {
    return (densities_[begin] - densities_[end]) / (end - begin);
  }

 private:
  Vector densities_;  // At the intervals' ends, times `rows`.
};

}  // namespace itl::measures
