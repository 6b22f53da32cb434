// The errors of a batch with class indices, and what the running width needs to know of them.
#pragma once

#include <cstdint>

#include "infra/parallel.hpp"

namespace itl::zedm {

// A network's outputs, contiguous, and a class index for each row. One column has two classes.
template <class Real>
struct ClassBatch {
  const Real* outputs;
  const std::int64_t* classes;
  Index rows, cols;
  std::int64_t ignore_index;
  const Real* weights;  // One per class, or null.
};

// `ClassReading` in itlkit.torch defines the last three, from every `step`-th row. If none of
// those has a mass, one of the last two is NaN.
struct ClassReading {
  double mass = 0;  // Of all rows. NaN if an index is out of range.
  double total = 0;
  double size = 0;
  double dissent = 0;
};

// Fills `errors`, from targets of ±1, and each row's weight in `masses` unless that is null. An
// ignored row gets zeros in both.
template <class Real>
ClassReading read_classes(const ClassBatch<Real>& batch, Index step, Real* errors, Real* masses,
                          Context& context);

}  // namespace itl::zedm
