// Local fits at narrower and narrower widths. Rung 0 is least squares on all rows, and its prior
// is the targets' median.
//
// Where a rung's own rows give it less than the needed precision, the rung before is its prior,
// with a strength that rises smoothly to 1 as that precision falls to 0. So in gaps and tails a fit
// falls back on wider ones, and elsewhere it is the textbook's.
#pragma once

#include "regression/local/smoother.hpp"

namespace itl::regression::local {

struct Ladder {
  bool is_stacked;
  std::vector<Vector> widths{Vector()};  // By rung and column.
  Index first = 1;                       // The rungs between 0 and this one serve only as priors.
  Vector squared_biases{};               // How much worse each rung predicts than the best fit.

  Index size() const { return length(widths); }
};

struct Rung : Planes {
  Vector fallbacks{};  // The share of each value that is the rung before's.
  Vector inherited{};  // The squared bias that comes with that share.
  // The square of how far the plane is from the rung before's, across its rows. It is large where
  // the curve jumps or bends.
  Vector roughness{};
  double variance_ratio = 1;  // A value's variance over its leverage, in noise variances.
};

// `wider` is rung k - 1 at the same places. If that is null, it is fitted only where it is needed,
// and the result has no roughness.
Rung fit_rung(const Smoother& smoother, const Ladder& ladder, Index k, const Queries& queries,
              const Rung* wider, Context& context);

// The wanted rungs, which include rung 0. The others are left empty.
std::vector<Rung> fit_rungs(const Smoother& smoother, const Ladder& ladder,
                            const std::vector<bool>& wanted, const Queries& queries,
                            Context& context);

}  // namespace itl::regression::local
