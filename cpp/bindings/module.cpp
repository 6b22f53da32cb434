#include "bindings/bind.hpp"

namespace {

void explain_lack_of_memory(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const itl::OutOfMemory& refused) {
    PyErr_Format(PyExc_MemoryError, "not enough memory for a block of %zu bytes", refused.bytes);
  } catch (const std::bad_alloc&) {
    PyErr_SetString(PyExc_MemoryError, "not enough memory for the working arrays of this call");
  }
}

}  // namespace

PYBIND11_MODULE(core, module) {
  module.attr("instruction_set") = itl::instruction_set();
  module.attr("openmp_version") = itl::openmp_version();
  module.def("default_threads", [] { return itl::Context().threads(); });
  module.def("limit_default_threads", itl::limit_default_threads);
  pybind11::register_local_exception_translator(explain_lack_of_memory);

  using namespace itl::bindings;
  bind_stats(module.def_submodule("stats"));
  bind_engine(module.def_submodule("engine"));
  bind_reflection(module.def_submodule("reflection"));
  bind_bandwidth(module.def_submodule("bandwidth"));
  bind_density(module.def_submodule("density"));
  bind_outliers(module.def_submodule("outliers"));
  bind_measures(module.def_submodule("measures"));
  bind_regression(module.def_submodule("regression"));
  bind_smoothing(module.def_submodule("smoothing"));
  bind_streams(module.def_submodule("streams"));
  bind_zedm(module.def_submodule("zedm"));
}
