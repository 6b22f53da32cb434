#include "bindings/bind.hpp"

namespace itl {

void bind_zedm(py::module_) {}

}  // namespace itl
