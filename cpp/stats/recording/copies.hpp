// How many of the observations in a cell of rounded data share it by chance.
#pragma once

#include <functional>
#include <vector>

#include "infra/buffer.hpp"

namespace itl::stats {

// Returns each row's twins by chance, which only `rows` have. Those come in order along lines of
// cells: `distance(k)` is the number of cells from rows[k - 1] to rows[k], or infinity where a line
// begins. With `trusted`, no tie is suspected of being a copy.
Buffer<double> chance_twins(const std::vector<Index>& rows, const Buffer<double>& counts,
                            const std::function<double(Index)>& distance, bool trusted);

}  // namespace itl::stats
