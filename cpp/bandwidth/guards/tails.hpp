// What kind of tails the rows have, and the constant background densities that answer them.
#pragma once

#include "bandwidth/guards/ties.hpp"
#include "bandwidth/likelihood.hpp"

namespace itl::bandwidth {

inline constexpr double kNoBackground = -kInfinity;

// Both are logarithms.
struct Backgrounds {
  // Takes over the tails, whose gaps would otherwise set the width of the bulk.
  double tails;
  // That, if the tails are heavier than a normal sample's. Otherwise one so faint that it catches
  // stray rows alone, or none if there are none.
  double needed;
};

// `width` is a rule of thumb.
Backgrounds backgrounds_for(const DistinctRows& rows, const Width& width);

}  // namespace itl::bandwidth
