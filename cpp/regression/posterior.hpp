#pragma once

#include <algorithm>
#include <cmath>

#include "infra/vectors.hpp"

namespace itl::regression {

// The chances of some models that are equally likely beforehand, from their log-likelihoods.
inline Vector posterior_of(Vector logs) {
  const double best = *std::max_element(logs.begin(), logs.end());
  for (double& value : logs) value = std::exp(value - best);
  return scaled(logs, 1 / total(logs));
}

}  // namespace itl::regression
