// Inputs in coordinates that suit a solver, and weighted least squares in those.
#pragma once

#include "regression/linear/table.hpp"
#include "stats/decompositions.hpp"

namespace itl::regression::linear {

// Columns that differ by less than this share of their spread may differ by rounding alone, as two
// units of one quantity do.
inline constexpr double kFaint = 1e-4;

// A fit on its way. It began as some other fit, whose residuals it was given.
struct Plane {
  Vector change;  // Of the coefficients since then, in the design's coordinates.
  Vector residuals;
};

struct Design {
  // Whitens the inputs, so that xᵀ W x = I. A constant column gets no coordinate, and dependent
  // columns share theirs. So do faintly different ones, unless `keep_faint`. Rows without weight
  // become 0, so that their values cannot cost the others any digits.
  Design(const Columns& inputs, Vector weights, bool keep_faint, Context& context);

  Vector weights;
  Columns basis;  // x = inputs · basis
  Columns x;
  bool has_faint_axes = false;

  Index rank() const { return x.cols(); }
  Vector hats() const { return product(squared_norms(x), weights); }  // The rows' leverages.
  Plane plane_at(Vector residuals) const { return {Vector(rank()), std::move(residuals)}; }
  Plane moved(const Plane& plane, const Vector& step, Context& context) const;
  // The least-squares fit with `row_weights` in place of the design's own.
  Plane refitted(const Plane& plane, const Vector& row_weights, Context& context) const;
};

}  // namespace itl::regression::linear
