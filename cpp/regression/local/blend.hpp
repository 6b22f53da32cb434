// The default curve through one column: a blend of the fits at a ladder of widths, whose shares
// change from place to place.
//
// A fit's bias grows as its width squared, so the next wider fit shows most of it, and that is
// taken off. A rung's score at a place is the sum, over the steps down to it, of the fall in the
// leave-one-out error within a few of that step's widths, less a cost. Shares follow exp(score /
// 2).
#pragma once

#include "regression/local/widening.hpp"

namespace itl::regression::local {

struct Blend {
  std::vector<LeftOut> left_out;
  Predictions curve;  // At the sites.
  Vector widths;      // At each site, the geometric mean of the rungs', none above the range.
  double best_width;  // The rung with the least leave-one-out error overall.
  double narrowest;   // The last rung that has a share of 1% anywhere.
};

// Sites ascend. Each rung is `ratio` times narrower than the last, and wider than `floor`.
// `variances` is the noise at each site; if it is empty the noise is taken to be even, and there
// are no standard errors. Falls in the error are divided by `caution`.
Blend blend_of(const Layout& layout, const Sites& sites, const Extent& extent, double ratio,
               double floor, const Vector& variances, double caution, Context& context);

}  // namespace itl::regression::local
