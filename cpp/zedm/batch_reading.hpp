// What the running width of a PyTorch loss needs to know of one batch.
#pragma once

#include "infra/common.hpp"

namespace itl::zedm {

// A network's outputs and their targets, both contiguous, of shape (rows, cols, places).
template <class Real>
struct OutputBatch {
  const Real* outputs;
  const Real* targets;
  Index rows, cols, places;
};

// All but the first describe the column that is fitted worst. `Reading` in itlkit.torch defines
// them, and finds them on other devices.
struct BatchReading {
  double total = 0;
  double misfit = 0;
  double offset = 0;
  double error_deviation = 0;
  double target_deviation = 0;
  double output_deviation = 0;
  double correlation = 0;
};

// The moments look at every `step`-th sample, and the rest at every `median_step`-th of those.
// `reach` is the kernel's width, and may be infinite. If `total` is not finite, the other fields
// are 0. A column whose entry in `weights` is 0 has no misfit; they may be null.
template <class Real>
BatchReading read_batch(const OutputBatch<Real>& batch, Index step, Index median_step, double reach,
                        bool sees_offset, const Real* weights);

}  // namespace itl::zedm
