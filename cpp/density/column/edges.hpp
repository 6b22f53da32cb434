// Finds where the density may jump inside the rows' range, by a likelihood-ratio scan for a change
// in a Poisson rate. Gaussian kernels ripple at such a place, unless they are cut off there.
#pragma once

#include <optional>

#include "density/column/mesh.hpp"

namespace itl::density {

// An estimate in rows per unit, at `kKnotsPerCell` even places in each cell of a mesh and at its
// end.
struct Heights {
  Vector knots, heights;
  Vector own_shares;  // The leverages: the share of each height that one row there accounts for.
};
inline constexpr Index kKnotsPerCell = 4;

// The cells that a kernel mostly covers, and what it cost.
struct KernelSpan {
  Index first, last;
  double cost;
};

// The estimate between two edges.
struct Piece {
  Mesh mesh;
  Heights estimate;
  std::vector<KernelSpan> kernels;  // Of its best fit.

  double cost_within(Index first, Index last) const;  // Of the kernels that these cells hold.
  double cost() const { return cost_within(0, mesh.size() - 1); }
};

// The place about which two flat densities most outdo the estimate and the kernels that it spends
// there, if they clearly do. It is at least two cells from either end.
std::optional<double> likely_edge(const ColumnRows& rows, const Piece& piece);

// Of the mesh's counts, under an estimate whose knots span it. It is that of densities and not of
// cells, so that it can be compared between meshes.
double log_likelihood(const Mesh& mesh, const Heights& estimate);

}  // namespace itl::density
