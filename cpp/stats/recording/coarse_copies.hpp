// Finds rows that were stored twice: in full, and as float16 or to a few decimals. Such copies can
// lie as far from their originals as other rows do, so only their digits give them away.
#pragma once

#include <optional>

#include "stats/counts.hpp"

namespace itl::stats {

struct Precision {
  double per_unit;  // 10 to the number of decimals, or 0 for float16.

  double steps_per_unit(double near) const;
  double rounded(double value) const;
};

// The precision of the copies, if the values that have it nearly all have an original that rounds
// to them, and far fewer would have one a step away. The values are distinct and ascending.
std::optional<Precision> precision_of_copies(const Buffer<double>& values, const Amounts& amounts);

}  // namespace itl::stats
