// The search for each column's width: the one that makes the leave-one-out error least.
#pragma once

#include "regression/local/smoother.hpp"

namespace itl::regression::local {

// The limits of a chosen width: in a column's ranges, and in the gaps between its values. At these
// the kernel varies by 1 in 2,000 across the data, or gives the next value a weight of 2e-10.
inline constexpr double kWidest = 30, kNarrowest = 0.15;

// The widths from which a climb starts, and the leave-one-out fits at wider ones. Those stay the
// prior during the climb, so that the gradient takes one pass.
struct Start {
  Vector widths;
  Planes wider;
};

// The best of the climbs. With `exact` the prior is negligible, and the climbs go on to the
// textbook's optimum; otherwise they stop at gains that mean nothing.
Vector best_widths(const Layout& layout, const Scale& scale, const Sites& sites,
                   const std::vector<Start>& starts, bool exact, Context& context);

// With several columns, a sample of the sites is judged once a pass over all would be long.
std::vector<Index> judged_sites(const Layout& layout, Index sites);

}  // namespace itl::regression::local
