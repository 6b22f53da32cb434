// The filter that learns its noise: a Gaussian sum, weighed by predictive likelihood.
#pragma once

#include "streams/kalman/kalman.hpp"

namespace itl::streams::kalman {

// The flags say whether the sensors' covariance, and its ratio to the other, were stated. If not,
// the matrices only give the noises' shapes.
std::unique_ptr<Filter> gaussian_sum_filter(const Start& start, bool known_scale, bool known_ratio);

}  // namespace itl::streams::kalman
