// The logarithm of a product, without one for each factor: those would slow a small filter's step.
#pragma once

#include <cmath>
#include <utility>

namespace itl::streams::kalman {

class LogProduct {
 public:
  void multiply(double factor) {
    const double product = product_ * factor;
    const bool fits = product > 1e-300 && product < 1e300;
    if (!fits) logarithm_ += std::log(product_);
    product_ = fits ? product : factor;
  }

  // Returns it, and starts again from 1.
  double take() { return std::exchange(logarithm_, 0) + std::log(std::exchange(product_, 1)); }

 private:
  double logarithm_ = 0, product_ = 1;
};

}  // namespace itl::streams::kalman
