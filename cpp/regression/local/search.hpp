// The widths of the ladders' rungs.
#pragma once

#include "regression/local/criterion.hpp"
#include "regression/local/ladder.hpp"

namespace itl::regression::local {

struct Descent {
  Ladder ladder;
  std::vector<Rung> rungs;  // The leave-one-out fits at these sites:
  std::vector<Index> judged;

  double loss(const Sites& sites, Index rung) const;
  double least_loss(const Sites& sites) const;
};

// Halves one multiple of every column's deviation: on one column down to the spacing of the rows,
// and on several until the leave-one-out error has passed its least.
Descent descend(const Layout& layout, const Scale& scale, const Sites& sites,
                std::vector<Index> judged, bool is_stacked, Context& context);

// Climbs from the best rung, at `judged_sites`, to a width for each column. With `exact`, to the
// textbook's optimum.
Vector climb_from(const Layout& layout, const Scale& scale, const Sites& sites,
                  const Descent& descent, bool exact, Context& context);

// Halves the widths from the columns' ranges down to these. The last rungs are its members.
Ladder ladder_to(const Vector& widths, const Scale& scale, Index members, bool is_stacked);

}  // namespace itl::regression::local
