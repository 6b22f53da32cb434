#include "bindings/bind.hpp"

PYBIND11_MODULE(core, module) {
  module.attr("instruction_set") = itl::instruction_set();
  module.attr("openmp_version") = itl::openmp_version();
  module.def("default_threads", [] { return itl::Context().threads(); });

  itl::bind_engine(module.def_submodule("engine"));
  itl::bind_bandwidth(module.def_submodule("bandwidth"));
  itl::bind_streams(module.def_submodule("streams"));
  itl::bind_zedm(module.def_submodule("zedm"));
  itl::bind_measures(module.def_submodule("measures"));
}
