// Conversions of the engine's types, for every binding that takes a width or sum options.
#pragma once

#include "bindings/bind.hpp"
#include "engine/query.hpp"
#include "engine/width.hpp"

namespace itl::bindings {

using engine::Shape, engine::Width;

// The shape follows the array's: a number, one per column, or a lower triangular matrix.
Width to_width(const Array& values, Index dims);
Array to_array(const Width& width);
Shape to_shape(py::handle name);

// Reads an itlkit._base.options.Options.
struct CallOptions {
  explicit CallOptions(py::handle options);

  template <class Work>
  auto run(Work work) const {
    return run_released(threads, progress, work);
  }

  engine::SumOptions sums;
  int threads;
  py::object progress;
};

}  // namespace itl::bindings
