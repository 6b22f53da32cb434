// What the running width of a PyTorch loss needs to know of one batch.
#pragma once

#include <vector>

#include "infra/common.hpp"

namespace itl::zedm {

// A network's outputs and their targets, both contiguous, of shape (rows, cols, places).
template <class Real>
struct OutputBatch {
  const Real* outputs;
  const Real* targets;
  Index rows, cols, places;
};

// Where every step-th sample has its first output.
std::vector<Index> sample_starts(Index rows, Index cols, Index places, Index step);

// `Reading` in itlkit.torch defines the fields, and finds them on other devices.
struct BatchReading {
  double total = 0;
  double misfit = 0;
  double offset = 0;
  double error_deviation = 0;
  double target_deviation = 0;
  double output_deviation = 0;
  double correlation = 0;
  bool one_value = false;
  bool two_values = false;
  double gap = 0;
  double worst = 0;
  double dissent = 0;
};

// The moments look at every `step`-th sample, and the rest at every `median_step`-th of those.
// `reach` is the kernel's width, and may be infinite. If `total` is not finite, the other fields
// keep their defaults, as the last five do without `seeks_labels`. A column whose entry in
// `weights` is 0 has no errors; they may be null.
template <class Real>
BatchReading read_batch(const OutputBatch<Real>& batch, Index step, Index median_step, double reach,
                        bool sees_offset, bool seeks_labels, const Real* weights);

}  // namespace itl::zedm
