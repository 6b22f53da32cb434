#include "bindings/bind.hpp"

PYBIND11_MODULE(core, module) {
  module.attr("instruction_set") = itl::instruction_set();
  module.attr("openmp_version") = itl::openmp_version();
  module.def("default_threads", [] { return itl::Context().threads(); });

  using namespace itl::bindings;
  bind_stats(module.def_submodule("stats"));
  bind_engine(module.def_submodule("engine"));
  bind_reflection(module.def_submodule("reflection"));
  bind_bandwidth(module.def_submodule("bandwidth"));
  bind_density(module.def_submodule("density"));
  bind_measures(module.def_submodule("measures"));
  bind_regression(module.def_submodule("regression"));
  bind_streams(module.def_submodule("streams"));
  bind_zedm(module.def_submodule("zedm"));
}
