// From the moments of several related statistics to one p-value.
#pragma once

#include "infra/buffer.hpp"
#include "infra/vectors.hpp"

namespace itl::measures {

inline constexpr Index kMostStatistics = 64;

// The chance of this standard score or more, in the gamma distribution of this skewness.
double tail_area(double score, double skew);

// The chance that some tail area falls as far below its weight as the least one here does, if the
// statistics are joined as normal variables with this correlation matrix are.
double combined_area(const Vector& areas, const Vector& weights, const Columns& correlation);

}  // namespace itl::measures
