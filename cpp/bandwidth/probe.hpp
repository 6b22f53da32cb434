// A coarse search for a better maximum at narrower widths than the one that a climb found.
#pragma once

#include <optional>

#include "bandwidth/climb.hpp"

namespace itl {

struct Probe {
  double value_at_top = 0;    // The criterion at the width that the search began from.
  std::optional<Width> lead;  // The most promising width, if any is likely to be higher by `gain`.
  Index passes = 0;
};

// Shrinks the width in strides, as a whole and column by column, and interpolates between them.
Probe probe_below(const Likelihood& likelihood, const Width& top, const Limits& limits, double gain,
                  Context& context);

}  // namespace itl
