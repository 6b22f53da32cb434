// The kernel filter, for systems that are not linear.
#pragma once

#include "streams/streams.hpp"

namespace itl::streams {

std::unique_ptr<Filter> make_kernel_filter(const FilterSettings& settings);

}  // namespace itl::streams
