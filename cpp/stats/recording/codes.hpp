// Codes for "missing", such as -999: values that lie apart from the rest of their column.
#pragma once

#include <optional>
#include <utility>

#include "infra/vectors.hpp"

namespace itl::stats {

// The range of the values on the near side of a wide gap, if they vary and are two thirds of the
// sample. The gap is sought between the median and `low` or `high`.
std::optional<std::pair<double, double>> range_before_gap(const Vector& sample, double low,
                                                          double high);

}  // namespace itl::stats
