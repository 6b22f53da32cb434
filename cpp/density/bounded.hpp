// The density estimate within bounds.
#pragma once

#include "engine/kernel_sum.hpp"
#include "reflection/images.hpp"

namespace itl::density {

// out[m] = the logarithm of the kernel sums over targets[m] and its mirror images. The kernels have
// weights that add up to exp(log_total), and centres in the bounds, as the targets are.
void bounded_log_sums(const engine::KernelSums& kernels, const reflection::Bounds& bounds,
                      double log_total, const MatrixView& targets,
                      const engine::SumOptions& options, double* out, Context& context);

// out[n] = the same at row n, over the other rows. The bounds may be empty.
void held_out_log_sums(const Columns& rows, const Columns& weights, const engine::Width& width,
                       const reflection::Bounds& bounds, const engine::SumOptions& options,
                       double* out, Context& context);

}  // namespace itl::density
