// How likely a fit's residuals are, if some rows may be wrong. A row is of one of three kinds:
//
//   sound          r ~ N(0, s²)
//   gross error    r ~ g, which is scattered, as 1 / |r|, or bunched, as Student's t with a centre
//                  and a scale of its own. It fades towards r = 0, so it needs a gap.
//   wrong inputs   r + Σ b_c (x_c - median_c) ~ t of scale² s² + Σ (b_c spread_c)², over the row's
//                  far cells: the target is sound, and the other inputs still predict it.
//
// Ordinary rows are of the first two kinds. Each group of far rows has its own shares of wrong
// ones, and a row belongs to its group as much as it is far. Everything but the coefficients b is
// found by EM.
#pragma once

#include "regression/linear/leverage.hpp"

namespace itl::regression::linear {

struct Mixture {
  double log_likelihood;  // Restricted: with the coefficients integrated out.
  double deviation;       // Of the sound rows.
  double gross_errors;    // Their expected number. Those of far groups count as half.
};

// `scale` is where s starts, and it stays at `least_scale` or above.
Mixture fit_mixture(const Vector& residuals, const Vector& counts, const Leverage& leverage,
                    const Vector& coefficients, Index rank, double scale, double least_scale);

}  // namespace itl::regression::linear
