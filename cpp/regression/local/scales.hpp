// The two scales on which distances are taken: each column's own, and that of its ranks.
#pragma once

#include "regression/local/rows.hpp"

namespace itl::regression::local {

// The sites on one scale.
struct Scale {
  Columns places;  // By axis.
  // By column, and 1 for levels. A deviation is robust, and a gap is the median distance between
  // neighbouring values.
  Vector ranges, deviations, gaps;
};

Scale scale_of(const Layout& layout, const Columns& table, Context& context);

// The table with each number replaced by its middle rank under these weights.
Columns ranks_of(const Layout& layout, const Columns& table, const Vector& weights,
                 Context& context);

// Carries places from one scale to another, linearly between the sites and constant beyond them.
Columns carried(const Layout& layout, const Columns& from, const Columns& to, Columns places,
                Context& context);

}  // namespace itl::regression::local
