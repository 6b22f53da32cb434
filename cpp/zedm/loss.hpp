// The Z-EDM paper's two functions of a sample of errors.
#pragma once

#include "infra/common.hpp"
#include "infra/parallel.hpp"

namespace itl::zedm {

// The mean over the rows e of h² (1 - exp(-|e|² / 2h²)). Its gradient goes to `gradient`, row by
// row. NaN if an error is not finite, or if the sum of the terms exceeds 1e300.
double zedm_loss(const MatrixView& errors, double bandwidth, double* gradient, Context& context);

// The logarithm of the mean of exp(-|e|² / 2h²). NaN if an error is not finite.
double log_mean_kernel(const MatrixView& errors, double bandwidth, Context& context);

}  // namespace itl::zedm
