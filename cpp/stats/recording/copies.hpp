// How many of the observations in a cell of rounded data share it by chance.
#pragma once

#include <functional>
#include <vector>

#include "infra/buffer.hpp"

namespace itl::stats {

// Whether the counts of consecutive cells vary more than chance ties would.
bool shows_copies(const Buffer<double>& counts);

// Sets twins[row] for each of some rows, which come in order along lines of cells. `distance(k)`
// is the number of cells from rows[k - 1] to rows[k], or infinity where a line begins. With
// `trusted`, no tie is suspected of being a copy.
void credit_twins(const std::vector<Index>& rows, const Buffer<double>& counts,
                  const std::function<double(Index)>& distance, bool trusted,
                  Buffer<double>& twins);

}  // namespace itl::stats
