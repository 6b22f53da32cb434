#include "bindings/reflection.hpp"

namespace itl::bindings {

reflection::Bounds to_bounds(const std::optional<Array>& ends, Index dims) {
  reflection::Bounds bounds;
  require(!ends || ends->size() == 2 * dims, "the bounds do not fit the data's columns");
  for (Index a = 0; ends && a < dims; ++a) {
    bounds.low.push_back(ends->data()[2 * a]);
    bounds.high.push_back(ends->data()[2 * a + 1]);
  }
  return bounds;
}

void bind_reflection(py::module_ module) {
  module.def("fold", [](const StridedArray& rows, const Array& ends) {
    const MatrixView x = view_of(rows);
    const reflection::Bounds bounds = to_bounds(ends, x.cols);
    Array folded({x.rows, x.cols});
    reflection::fold(x, bounds, folded.mutable_data());
    return folded;
  });
}

}  // namespace itl::bindings
