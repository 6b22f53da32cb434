// Finds where the density may jump inside the rows' range. Gaussian kernels ripple at such a place,
// unless they are cut off there as they are at the ends.
#pragma once

#include <optional>

#include "density/column/correction.hpp"

namespace itl::density {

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
