// An expansion between two boxes whose error is relative, however far apart they are.
//
// In kernel widths, with the centres D apart and local coordinates u (target) and v (source),
//   exp(-|D + u - v|² / 2) = exp(-|D + u|² / 2) * exp(D·v - |v|² / 2) * exp(u·v).
// Only exp(u·v) is interpolated, in u. That needs the product of the boxes' radii to be small.
#pragma once

#include "engine/chebyshev.hpp"
#include "infra/parallel.hpp"

namespace itl::engine {

struct Extent {
  double lower[2], upper[2];

  double centre(Index axis) const { return lower[axis] / 2 + upper[axis] / 2; }
  double radius(Index axis) const {
    return std::max(upper[axis] - centre(axis), centre(axis) - lower[axis]);
  }
};

class FarField {
 public:
  static constexpr Index kMostDims = 2;
  static constexpr Index kBatch = chebyshev::kChunk;

  FarField(const Query& query, double rtol);

  struct Fit {
    bool is_accurate = true;
    double depth = 0;  // How far the kernel's logarithm can fall across the sources.
    Index worst_axis = 0;
    bool targets_too_wide = false;  // Whatever the sources' size.
  };
  Fit fit(const Extent& targets, const Extent& sources) const;

  // Expands the points from `begin` to `end`. Null log2 weights and signs mean weights of 1.
  void expand(const Extent& targets, const Extent& sources, const Columns& points, Index begin,
              Index end, const double* log_weights, const double* signs, Context& context);

  // Evaluates the expansion at up to kBatch targets. 2^exponent is at most the sum of magnitudes.
  void set_target(Index i, const double* point);
  RowBlock evaluate(Index count);

 private:
  void add_at_nodes(const double* weights, Index count);

  Index dims_;
  std::vector<double> widths_;
  double largest_product_;
  std::vector<chebyshev::Monomial> monomials_;
  chebyshev::Chunk chunk_;
  Index terms_, tensor_size_;
  Buffer<double> tensors_, at_nodes_;  // A tensor per term.
  Columns values_;
  Buffer<double> exponents_;

  // The present expansion. Distances and radii are in kernel widths.
  Extent targets_{}, sources_{};
  double distance_[kMostDims] = {}, radius_[kMostDims] = {};
  double unit_ = 0;  // log2 of what the tensors are multiples of.
};

}  // namespace itl::engine
