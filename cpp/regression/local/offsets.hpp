// The heights of the levels, as the random effects of a linear mixed model.
//
// A column of three or more levels has no slope in a local plane. So its effects are taken off the
// targets before smoothing and put back afterwards, and levels can share a shape but not a height.
#pragma once

#include "regression/local/rows.hpp"

namespace itl::regression::local {

struct Offsets {
  Vector effects, leverages;  // Per unit along each axis, and per squared unit. 0 for other axes.

  Vector at(const Columns& places) const;
  Vector leverages_at(const Columns& places) const;
};

Offsets level_offsets(const Layout& layout, const Columns& places, const Sites& sites);

}  // namespace itl::regression::local
