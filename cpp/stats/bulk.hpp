// Where most of a column's values lie, from the spacing of its quantiles.
#pragma once

#include <vector>

#include "infra/buffer.hpp"

namespace itl::stats {

struct Bulk {
  // The standard deviation of the normal density that is as high as this column's typically is.
  // Far values do not move it, and for separate modes it is of the size of one mode.
  double scale = 0;
  double lower_quartile = 0, upper_quartile = 0, least = 0, greatest = 0;
  // The density, per scale, some way beyond the quartiles, where a normal one has all but ended.
  // The thinner side limits it: at a sharp edge, a high background lets the kernel shrink freely.
  double tail_density = 0;

  double deviation() const { return std::max(scale, (upper_quartile - lower_quartile) / 1.349); }
  // How many such deviations the farthest value lies beyond the quartiles.
  double reach() const {
    return scale > 0 ? std::max(lower_quartile - least, greatest - upper_quartile) / deviation()
                     : 0;
  }
};

// `values` are distinct and ascending; no `masses` mean equal ones.
Bulk bulk_of(const Buffer<double>& values, const Buffer<double>& masses);

// The rows that are at most `fence` deviations beyond the quartiles in every column.
Buffer<Index> rows_within(const Columns& points, const std::vector<Bulk>& bulks, double fence);

}  // namespace itl::stats
