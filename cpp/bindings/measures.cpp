#include "bindings/bind.hpp"

namespace itl {

void bind_measures(py::module_) {}

}  // namespace itl
