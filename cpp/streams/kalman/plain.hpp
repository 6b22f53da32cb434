// The textbook Kalman filter, and the maximum correntropy filter at a fixed bandwidth.
#pragma once

#include "streams/kalman/kalman.hpp"

namespace itl::streams::kalman {

// A sensor's noise variance is divided by exp(−ν² / 2 width²), where ν is its innovation in
// standard deviations. An infinite width gives the plain filter.
std::unique_ptr<Filter> plain_filter(const Start& start, double width);

}  // namespace itl::streams::kalman
