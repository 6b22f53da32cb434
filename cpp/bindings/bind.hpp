// What the binding files share. They are compiled once for every instruction set's module, so the
// core headers that they include must not include infra/simd.hpp or Eigen.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <stdexcept>

#include "infra/common.hpp"
#include "infra/parallel.hpp"

namespace itl {

namespace py = pybind11;

using Array = py::array_t<double, py::array::c_style | py::array::forcecast>;
using StridedArray = py::array_t<double, py::array::forcecast>;

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

// A vector becomes one column. The array must be aligned, as _validation.py leaves it.
inline MatrixView view_of(const py::array& array) {
  require(array.ndim() == 1 || array.ndim() == 2, "expected a vector or a matrix");
  constexpr Index kSize = sizeof(double);
  const bool matrix = array.ndim() == 2;
  return {static_cast<const double*>(array.data()), array.shape(0), matrix ? array.shape(1) : 1,
          array.strides(0) / kSize, matrix ? array.strides(1) / kSize : 0};
}

// Calls work(context) without the GIL. Ctrl-C stops it, and `progress`, unless it is None, is
// called now and then with the finished share of the current parallel loop.
template <class Work>
auto run_released(int threads, py::handle progress, Work work) {
  Context context(threads, [progress](double share) {
    py::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!progress.is_none()) progress(share);
  });
  py::gil_scoped_release release;
  return work(context);
}

void bind_engine(py::module_ module);
void bind_bandwidth(py::module_ module);
void bind_streams(py::module_ module);
void bind_zedm(py::module_ module);
void bind_measures(py::module_ module);

}  // namespace itl
