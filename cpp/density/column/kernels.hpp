// A sum of Gaussian kernels, each with its own place, width and weight, fitted to counts in cells.
#pragma once

#include <vector>

#include "infra/parallel.hpp"
#include "infra/vectors.hpp"
#include "stats/decompositions.hpp"

namespace itl::density {

// Ascending cells. The arrays are padded to whole vectors with cells of no width.
struct Cells {
  Index size = 0;
  double low = 0, high = 0;
  Buffer<double> middles, widths, counts;
  Buffer<double> background;  // The counts expected before any kernel. Positive.
  Buffer<double> narrowest;   // The least width of a kernel that stands there.

  Index find(double place) const;  // The first cell whose middle is not below it, or the last.
};

// exp(level + slope u - bend u² / 2) rows per unit of u = (x - origin) / unit. The cells' ends cut
// it off, so near one it may also be flat or fall like an exponential.
struct Kernel {
  double origin, unit, level, slope = 0, bend = 1;
};
inline constexpr Index kParameters = 3;  // The level, the slope and the bend.

// A kernel's expected counts, over the whole vectors of cells where they are not negligible.
struct ExpectedCounts {
  Index begin = 0, end = 0;
  Buffer<double> counts, places;  // From `begin` on. A place is a value of u.
  double rows = 0;

  ExpectedCounts() = default;
  ExpectedCounts(const Kernel& kernel, const Cells& cells, double depth);  // In nats below its top.
};

// out[i] += weight times the kernel's rows per unit of x, at ascending places.
void add_heights(const Kernel& kernel, double weight, const Vector& places, double* out);

// The counts are taken for Poisson's, so the fit also finds the total, and needs no constraint.
class KernelFit {
 public:
  KernelFit(const Cells& cells, std::vector<Kernel> kernels);

  // Fisher scoring with Levenberg and Marquardt's damping. Kernels that lose their rows are
  // dropped.
  void maximise(Context& context);

  const Cells& cells() const { return *cells_; }
  const std::vector<Kernel>& kernels() const { return kernels_; }
  const std::vector<ExpectedCounts>& parts() const { return parts_; }
  const Buffer<double>& expected() const { return expected_; }
  const Buffer<double>& inverse() const { return inverse_; }  // Of the expected counts.
  double log_likelihood() const { return log_likelihood_; }

  // The inverse of the Fisher information of the kernels' parameters.
  Columns covariance() const;
  // By what share of its expected count one more row in a cell would raise it.
  Vector leverages() const;

 private:
  Columns information() const;
  Vector gradient() const;
  void hold_at_limits(const Vector& gradient, Columns& information) const;
  std::vector<Kernel> moved(const Vector& step) const;

  const Cells* cells_;
  std::vector<Kernel> kernels_;
  std::vector<ExpectedCounts> parts_;
  Buffer<double> expected_, inverse_;
  double log_likelihood_;
};

}  // namespace itl::density
