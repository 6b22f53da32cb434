// The density estimate within bounds.
#pragma once

#include "bandwidth/mirror.hpp"
#include "engine/kernel_sum.hpp"

namespace itl {

// out[m] = the logarithm of the kernel sums over targets[m] and its mirror images. The kernels have
// this width, weights that add up to exp(log_total), and centres in the box, as the targets are.
void bounded_log_sums(const KernelSums& kernels, const Width& width, const Box& box,
                      double log_total, const MatrixView& targets, const SumOptions& options,
                      double* out, Context& context);

}  // namespace itl
