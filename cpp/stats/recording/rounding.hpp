// Finds the lattices to which a column's values were rounded. `total` is that of its counts.
#pragma once

#include "stats/recording/series.hpp"

namespace itl::stats {

// Fills in the cells and the first lattice, if there is one.
void find_rounding(const Tally& tally, double total, Recording& found);

// Rows that were recorded in another unit, such as pounds among kilograms, have a lattice of their
// own, which is sought among the values of one depth. Its values get a new depth.
bool find_second_rounding(const Tally& tally, double total, Index level, std::vector<char>& depth,
                          Recording& found);

// Codes can be evenly spaced too. But 997, 998 and 999 lie apart from the other values, and
// between -999, 0 and 999 the other values fill only a sliver.
bool spans_the_rest(const Series& sites, double step);

}  // namespace itl::stats
