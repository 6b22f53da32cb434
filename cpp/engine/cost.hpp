// The cost model that picks between the algorithms, in CPU cycles on one thread.
#pragma once

#include "engine/query.hpp"

namespace itl {

double exact_cycles(const Columns& sources, const Columns& weights, const Query& query);

}  // namespace itl
namespace itl {
// Whether a FarField between these many targets and sources beats direct sums.
bool far_field_pays(Index targets, Index sources, Index dims, Index terms);
}  // namespace itl
