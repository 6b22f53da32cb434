// Bandwidth selection from start to finish.
#pragma once

#include <optional>

#include "bandwidth/climb.hpp"

namespace itl {

// The local maximum of eq. 6 above `start`, or above a rule of thumb. Throws Degenerate.
Climb select_plain(Columns points, Columns weights, Shape shape, const std::optional<Width>& start,
                   ClimbOptions climb_options, const SumOptions& sum_options, Context& context);

}  // namespace itl
