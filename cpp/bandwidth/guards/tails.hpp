// The constant b in the criterion Σ log(estimate + b), which bounds an isolated row's influence. A
// test of the kurtosis, and fences beyond the quartiles, say how high it must be.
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
  // outliers alone, or none if there are none.
  double needed;
};

// `width` is a rule of thumb.
Backgrounds backgrounds_for(const DistinctRows& rows, const Width& width);

}  // namespace itl::bandwidth
