// Values that were kept to a number of significant digits, so that their step grows with them.
#pragma once

#include <optional>

#include "stats/recording/value_counts.hpp"

namespace itl::stats {

struct Digits {
  int count;
  double finest;  // The step stops shrinking at this power of ten.

  double step_at(double x) const;   // A power of ten has the step beyond it.
  double position(double x) const;  // The signed number of steps from 0.
};

// The digits that all values fit, if more of them lie on coarser steps than chance would put there,
// and most of those use their last digit.
std::optional<Digits> find_digits(const ValueCounts& column);

}  // namespace itl::stats
