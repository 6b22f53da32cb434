// The Z-EDM loss of one batch of a network's outputs, in their own precision.
#pragma once

#include "infra/parallel.hpp"

namespace itl::zedm {

// Each of `rows` kernels covers `cols` consecutive cells. Its term is
// mass * h² (1 - exp(-sum(weight * e²) / 2h²)), for the errors e = outputs - targets.
template <class Real>
struct LossBatch {
  const Real* outputs;
  const Real* targets;  // Null means 0.
  Index rows, cols;
  const Real* weights;  // One per column, or null.
  const Real* masses;   // Repeated over the rows, or null.
  Index mass_count;
  const Real* scales;  // Each kernel's h over the bandwidth, repeated likewise, or null.
  Index scale_count;
};

// `share` times the sum of the terms, or NaN if an error is not finite. Its gradient in the outputs
// may overwrite them. `terms` receives each term, unless it is null.
template <class Real>
double batch_loss(const LossBatch<Real>& batch, double bandwidth, double share, Real* gradient,
                  Real* terms, Context& context);

}  // namespace itl::zedm
