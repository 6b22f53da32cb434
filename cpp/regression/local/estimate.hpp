// EM for the smoother. It fits the stack to the weighted rows, fits the noise to the stack's
// leave-one-out residuals, and weighs each row by its chance of being sound, until the weights
// stay.
//
// It runs twice. The first stage assumes light tails and takes few risks with the fit, so that
// gross errors can pass neither for a tail nor for a peak. The second stage is the whole model: a
// long tail with no gap comes back, and so do the rows at jumps and steep ends.
#pragma once

#include "regression/local/model.hpp"
#include "regression/noise/noise.hpp"

namespace itl::regression::local {

struct Options {
  Vector widths;  // By column. None means that they are to be chosen.
  bool robust = true;
  bool stacked = true;  // Otherwise one fit, on the columns' own scale.
};

// Keeps references to the rows and the layout.
struct Estimate {
  Estimate(const Rows& rows, const Layout& layout);

  const Rows& rows;
  const Layout& layout;
  const noise::Targets targets;

  Vector kept;  // The share of its weight that each row has in the fit.
  Sites sites;  // Their means are without their offsets.
  Model model;
  Fits fits;  // At the sites, each without one of its observations; and their average.
  Average left_out;
  Vector residuals;
  noise::Noise noise;
  // Along one column, how far each site's own rows overrule the stack, from 0 to 1. It is
  // e² / (e² + σ²), where e is the curve's prior deviation about the stack where no row is near.
  Vector isolation;
  double inflation = 1;  // By the noise's memory.

  bool has_local_shares() const { return layout.is_curve() && model.scales.size() > 1; }
  // What a row counts for in judging fits. An isolated row's residual says little about them.
  double count_of(Index row) const {
    return rows.capped[row] * kept[row] * (1 - isolation[rows.sites[row]]);
  }
  Vector deviations() const;  // Of the noise at each site.
  double spread() const;      // The deviation of the targets.
};

Estimate estimate(const Rows& rows, const Layout& layout, const Options& options, Context& context);

}  // namespace itl::regression::local
