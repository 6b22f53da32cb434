// Conversions of the engine's types, for every binding that takes a width or sum options.
#pragma once

#include <optional>

#include "bindings/bind.hpp"
#include "engine/query.hpp"
#include "engine/width.hpp"

namespace itl {

// The shape follows the array's: a number, one per column, or a lower triangular matrix.
Width to_width(const Array& values, Index dims);
Array to_array(const Width& width);

// Weights of shape (rows,) or (rows, k); None gives a matrix with no columns.
Columns to_weights(const std::optional<StridedArray>& weights, Index rows);

// Reads an itlkit._options.Options.
struct CallOptions {
  explicit CallOptions(const py::tuple& options);

  template <class Work>
  auto run(Work work) const {
    return run_released(threads, progress, work);
  }

  SumOptions sums;
  int threads;
  py::object progress;
};

}  // namespace itl
