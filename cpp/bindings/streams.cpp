#include "bindings/bind.hpp"

namespace itl {

void bind_streams(py::module_) {}

}  // namespace itl
