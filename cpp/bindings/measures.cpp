#include "bindings/bind.hpp"
#include "measures/column_facts.hpp"

namespace itl::bindings {

void bind_measures(py::module_ module) {
  module.def("describe", [](const py::array_t<double, py::array::f_style>& ascending) {
    require(ascending.size() > 0, "there are no rows");
    const measures::ColumnFacts facts = measures::describe(view_of(ascending));
    return record("medians"_a = array_of(facts.medians),
                  "deviations"_a = array_of(facts.deviations), "is_tied"_a = facts.is_tied,
                  "least_widths"_a = array_of(facts.least_widths));
  });
}

}  // namespace itl::bindings
