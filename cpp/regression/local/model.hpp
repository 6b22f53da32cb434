// A fitted smoother, and its predictions. Targets are in the units of Rows.
#pragma once

#include "regression/local/offsets.hpp"
#include "regression/local/stack.hpp"

namespace itl::regression::local {

struct Model {
  std::vector<Scale> scales;  // The columns' own, and then perhaps that of their ranks.
  std::vector<Ladder> ladders;
  Vector weights, means;  // Of the sites. The means are without their offsets.
  Offsets offsets;
  Columns shares;  // As for `average`.
};

// At places on the columns' own scale. The result has no roughness.
Average predict(const Model& model, const Layout& layout, const Columns& places, Context& context);

// Adds the levels' offsets to an average at these places.
void add_offsets(const Offsets& offsets, const Columns& places, Average& found);

// Linear between the nodes, of which there is at least one, and constant beyond them.
void interpolate(const double* nodes, const double* values, Index count, const MatrixView& queries,
                 double* out, Context& context);

}  // namespace itl::regression::local
