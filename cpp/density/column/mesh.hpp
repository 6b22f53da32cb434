// A column's rows, counted in cells that are as narrow as the rows around them are dense.
#pragma once

#include <array>

#include "density/column/rows.hpp"

namespace itl::density {

struct Mesh {
  Vector edges, counts;

  Index size() const { return length(counts); }
  double width(Index cell) const { return edges[cell + 1] - edges[cell]; }
  double middle(Index cell) const { return edges[cell] + width(cell) / 2; }
  double quantile(double share) const;  // The middle of the cell that holds it.
};

// Cells from `low` to `high`, which enclose the rows. Neighbours differ little in width, and a gap
// of any length takes few.
Mesh mesh_of(const ColumnRows& rows, double low, double high);

// The cells on either side of a place, to which the nearest edge is moved. That must be no end.
std::array<Mesh, 2> split(Mesh mesh, const ColumnRows& rows, double place);

}  // namespace itl::density
