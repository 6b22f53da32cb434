#include "bindings/bind.hpp"

namespace itl {

void bind_bandwidth(py::module_) {}

}  // namespace itl
