// The constant by which each level's targets lie above a surface that all levels share.
//
// It is taken off before smoothing and put back afterwards. Where a level has rows that changes
// little, and where it has none it borrows the others' shape without their height.
#pragma once

#include "regression/local/widening.hpp"

namespace itl::regression::local {

// One coefficient per axis, which is 0 for numbers. `variance` is that of the noise.
Vector level_offsets(const Layout& layout, const Sites& sites, const Vector& widths,
                     double variance, Context& context);

// The sum of each place's offsets.
Vector offsets_at(const Columns& places, const Vector& offsets);

}  // namespace itl::regression::local
