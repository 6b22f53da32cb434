// The effect of a column on a target's predictors, as a table with a Gaussian prior.
#pragma once

#include "measures/dependence/selection/target.hpp"

namespace itl::measures {

// A table has an entry for each cell of `column`, within each cell of `groups` if there are any.
struct Layout {
  const Cells *column, *groups;

  Index size() const { return column->count * (groups ? groups->count : 1); }
};

// Sums the rows' derivatives in each entry.
Vector tally(const Layout& layout, const Derivatives& derivatives);

// Adds each entry's change to its rows' predictors, and moves their slopes along the curvatures.
void apply(const Layout& layout, const Vector& change, Vector& predictors,
           Derivatives& derivatives);

// Under the prior, an effect walks at random along the cells of an ordered column, and is drawn
// afresh for each level and for the missing cell. Each group has a free constant. For each
// predictor, there is either no effect or one from a ladder of variances.
//
// This is the log Bayes factor against no effect, with the likelihood taken for quadratic.
double table_evidence(const Layout& layout, const Vector& sums);

struct Effect {
  Vector values;        // For each entry and predictor. The groups' constants are left out.
  double evidence = 0;  // As above.
  double cost = 0;      // By how much the values' gain in log likelihood exceeds that.
};

// The posterior mean under the likeliest variances.
Effect fitted_effect(const Layout& layout, const Vector& sums);

}  // namespace itl::measures
