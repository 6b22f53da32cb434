#pragma once

#include "bindings/bind.hpp"
#include "reflection/images.hpp"

namespace itl::bindings {

// `ends` has a row (low, high) for each column.
reflection::Bounds to_bounds(const std::optional<Array>& ends, Index dims);

}  // namespace itl::bindings
