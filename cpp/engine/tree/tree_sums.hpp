// Sums that visit only the sources that matter, in the log domain.
#pragma once

#include "engine/tree/tree.hpp"

namespace itl::engine {

// Gives `sink` the sums of the listed targets, each within `rtol` relative however small it is.
// Neighbours in `rows` should be near each other, because they walk the tree together.
void tree_sums(const Tree& tree, const Columns& targets, const Buffer<Index>& rows,
               const WeightColumn& weights, const Query& query, double rtol, Sink& sink,
               Context& context);

}  // namespace itl::engine
