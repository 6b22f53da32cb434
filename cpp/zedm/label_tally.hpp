// What the running width needs to know of the errors on targets that take two values.
#pragma once

#include <algorithm>

namespace itl::zedm {

// `Reading` in itlkit.torch defines the results, and finds them on other devices.
class LabelTally {
 public:
  // `miss` is an error's size, in units of the distance between the two targets.
  void add(double miss, bool second_class) {
    sums_[second_class] += miss;
    counts_[second_class] += 1;
    const double beyond = std::clamp(miss, 0.5, 1.0) - 0.5;
    squares_ += beyond * beyond;
  }

  double worst() const {
    return std::max((sums_[0] + 0.5) / (counts_[0] + 1), (sums_[1] + 0.5) / (counts_[1] + 1));
  }

  double dissent() const { return squares_ / (counts_[0] + counts_[1]); }

 private:
  double sums_[2] = {}, counts_[2] = {}, squares_ = 0;
};

}  // namespace itl::zedm
