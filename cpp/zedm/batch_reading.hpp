// What the running width of a PyTorch loss needs to know of one batch.
#pragma once

#include <cstdint>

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

// A network's outputs, contiguous, and a class index for each row. One column has two classes.
template <class Real>
struct ClassBatch {
  const Real* outputs;
  const std::int64_t* classes;
  Index rows, cols;
  std::int64_t ignore_index;
  const Real* weights;  // One per class, or null.
};

struct ClassReading {
  double mass = 0;    // Of all rows. NaN if an index is out of range.
  double total = 0;   // Of the lengths of every `step`-th row's errors.
  double median = 0;  // The lower one of those lengths whose row has a mass, or NaN.
};

// Fills `errors`, from targets of ±1, and each row's weight in `masses` unless that is null. An
// ignored row gets zeros in both.
template <class Real>
ClassReading read_classes(const ClassBatch<Real>& batch, Index step, Real* errors, Real* masses);

}  // namespace itl::zedm
