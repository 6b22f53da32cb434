// What the binding files share. They are compiled once for every instruction set's module.
//
// Options, variants and results cross by name: as attributes, strings and dictionaries.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <stdexcept>
#include <string_view>
#include <unordered_map>

#include "bindings/gil.hpp"
#include "infra/buffer.hpp"
#include "infra/parallel.hpp"
#include "infra/vectors.hpp"

namespace itl::bindings {

using namespace py::literals;

using Array = py::array_t<double, py::array::c_style | py::array::forcecast>;
using StridedArray = py::array_t<double, py::array::forcecast>;

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

// A vector becomes one column. The array must be aligned, as _base/validation.py leaves it.
inline MatrixView view_of(const py::array& array) {
  require(array.ndim() == 1 || array.ndim() == 2, "expected a vector or a matrix");
  constexpr Index kSize = sizeof(double);
  const bool matrix = array.ndim() == 2;
  return {static_cast<const double*>(array.data()), array.shape(0), matrix ? array.shape(1) : 1,
          array.strides(0) / kSize, matrix ? array.strides(1) / kSize : 0};
}

// Weights of shape (rows,) or (rows, k); None gives a matrix with no columns.
inline Columns to_weights(const std::optional<StridedArray>& weights, Index rows) {
  if (!weights) return {};
  require(view_of(*weights).rows == rows && weights->size() > 0, "the weights do not fit the rows");
  return Columns(view_of(*weights));
}

// Results are copied here, since NumPy's own copy lets go of the GIL behind gil.hpp's back.
template <class Values>
py::array_t<typename Values::value_type> array_of(const Values& values) {
  py::array_t<typename Values::value_type> result(length(values));
  std::copy_n(values.data(), values.size(), result.mutable_data());
  return result;
}

// A string literal as a Python string. Each is made once, or it would show in a small call's time.
inline py::handle key(const char* literal) {
  static std::unordered_map<const char*, py::handle> made;  // Guarded by the GIL.
  py::handle& name = made[literal];
  if (!name) name = PyUnicode_InternFromString(literal);
  return name;
}

template <class Value>
Value attribute(py::handle owner, const char* name) {
  return owner.attr(key(name)).cast<Value>();
}

// A dictionary from arguments of the form "name"_a = value.
template <class... Fields>
py::dict record(const Fields&... fields) {
  py::dict result;
  ((result[key(fields.name)] = fields.value), ...);
  return result;
}

template <class Variant>
using Names = std::initializer_list<std::pair<std::string_view, Variant>>;

template <class Variant>
Variant variant_named(py::handle name, Names<Variant> names) {
  const auto wanted = name.cast<std::string_view>();
  for (const auto& [known, variant] : names) {
    if (known == wanted) return variant;
  }
  throw std::invalid_argument("unknown variant: " + std::string(wanted));
}

template <class Variant>
std::string_view name_of(Variant variant, Names<Variant> names) {
  const auto is_it = [=](const auto& entry) { return entry.second == variant; };
  return std::find_if(names.begin(), names.end(), is_it)->first;
}

// Calls work(context) without the GIL. Ctrl-C stops it, and `progress`, unless it is None, is
// called now and then with the finished share of the current parallel loop.
template <class Work>
auto run_released(int threads, py::handle progress, Work work) {
  Context context(threads, [progress](double share) {
    const WithGil held;
    handle_signals();
    if (!progress.is_none()) call_python(progress, py::make_tuple(share));
  });
  const WithoutGil released;
  return work(context);
}

void bind_stats(py::module_ module);
void bind_engine(py::module_ module);
void bind_reflection(py::module_ module);
void bind_bandwidth(py::module_ module);
void bind_density(py::module_ module);
void bind_outliers(py::module_ module);
void bind_measures(py::module_ module);
void bind_regression(py::module_ module);
void bind_smoothing(py::module_ module);
void bind_streams(py::module_ module);
void bind_zedm(py::module_ module);

}  // namespace itl::bindings
