// How much narrower than the running width of a PyTorch loss each output's own kernel is.
#pragma once

#include "zedm/batch_reading.hpp"

namespace itl::zedm {

// `ScaleRule` in itlkit.torch defines the fields, and `scales_in_torch` the formula.
struct ScaleRule {
  double errors, offset, targets, outputs, doubt, least;
};

// Writes each column's scale, from `rule.least` to 1, and says whether any is below 1. It looks at
// every `step`-th sample, and those should be few. `size` is what a scale of 1 stands for.
template <class Real>
bool output_scales(const OutputBatch<Real>& batch, Index step, const ScaleRule& rule, double size,
                   Real* scales);

}  // namespace itl::zedm
