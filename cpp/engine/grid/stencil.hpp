// The fixed matrices that carry a cell's Chebyshev moments to its neighbours along one axis.
#pragma once

#include <vector>

#include "engine/chebyshev.hpp"

namespace itl::engine {

class Stencil {
 public:
  // Built on first use, one for each number of columns and each decade of `rtol`.
  static const Stencil& get(Index dims, double rtol);
  // A cell's side in kernel widths: as large as the series' order allows at that accuracy.
  static double side_for(Index dims, double rtol);
  // The distance in kernel widths beyond which `sources` points do not matter, except to sums of
  // less than a tenth of their mean weight.
  static double range_for(Index sources, double rtol);

  double side() const { return side_; }
  // How many cells each way cover range_for().
  Index reach(Index sources, double rtol) const;

  // For chebyshev::add_along_axis: the kernel times z^power, `offset` cells from source to target.
  const double* matrix(int power, Index offset) const {
    return &matrices_[(power * (2 * most_ + 1) + most_ + offset) * order_ * order_];
  }
  // Bounds on the kernel at that offset, and on the error of its series.
  double peak(Index offset) const { return peaks_[std::abs(offset)]; }
  double error(Index offset) const { return errors_[std::abs(offset)]; }

 private:
  Stencil(Index dims, double side);

  Index order_;
  double side_;
  Index most_;  // The largest offset.
  Buffer<double> matrices_;
  std::vector<double> peaks_, errors_;
};

}  // namespace itl::engine
