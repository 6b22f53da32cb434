#include "bindings/bind.hpp"

namespace itl {

void bind_engine(py::module_) {}

}  // namespace itl
