// Notices a sensor that has frozen at its last value.
#pragma once

#include <algorithm>
#include <cmath>

#include "streams/archive.hpp"

namespace itl::streams {

// A sensor repeats a value by chance about as often as its finest change fits into its noise. One
// that rounds more coarsely than its noise may therefore repeat for ever.
class Repeats {
 public:
  bool is_frozen() const { return chance_ < kUnlikely; }

  void note(double reading, double noise) {
    const double change = std::abs(reading - last_);
    last_ = reading;
    if (change > 0) {
      finest_ = std::min(finest_, change);
      chance_ = 1;
    } else if (!is_frozen()) {
      chance_ *= std::min(finest_ / std::sqrt(noise), 1.0);
    }
  }

  void exchange(Archive& archive) {
    archive.field("last", last_);
    archive.field("finest", finest_);
    archive.field("chance", chance_);
  }

 private:
  static constexpr double kUnlikely = 1e-3;

  double last_ = kInfinity;
  double finest_ = kInfinity;
  double chance_ = 1;  // Of the present run of equal readings.
};

}  // namespace itl::streams
