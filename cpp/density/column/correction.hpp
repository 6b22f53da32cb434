// Corrects an estimate for what is too faint or too varied to earn kernels of its own.
#pragma once

#include "density/column/mesh.hpp"

namespace itl::density {

// An estimate in rows per unit, at `kKnotsPerCell` even places in each cell of a mesh and at its
// end.
struct Heights {
  Vector knots, heights;
  Vector own_shares;  // The share of each height that one row there accounts for.
};
inline constexpr Index kKnotsPerCell = 4;

// Multiplies the estimate by (K * counts + a) / (K * estimate + a). The kernel K is Gaussian, with
// a width that falls as the root of the estimate, and is at least `narrowest`. A ladder of such
// widths, and no correction at all, are weighted by their leave-one-out likelihood.
void correct(const Mesh& mesh, double narrowest, Heights& estimate);

}  // namespace itl::density
