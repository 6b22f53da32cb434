// The kernel widths that a Kalman filter learns for its sensors.
#pragma once

#include <vector>

#include "streams/archive.hpp"
#include "streams/kalman/innovation.hpp"

namespace itl::streams {

// A sensor's kernel is a mixture of Gaussians: its own noise, and that noise 2, 4, 8... times
// wider. Their shares follow the innovations by the fixed-point step of the likelihood, which is
// how the paper's online width moves. The same step learns how often a width lasts from one step to
// the next, as in a burst, and how often all sensors share it.
class KernelMixture {
 public:
  static constexpr Index kWidths = 8;

  // Scratch space for `weigh`.
  struct Fit {
    double prior[kWidths], ratio[kWidths], precision[kWidths], kept[kWidths];
    double squared, variance, staying, density;
  };

  explicit KernelMixture(Index sensors);

  // Sets how to use each innovation that is present, and learns from them.
  void weigh(std::vector<Innovation>& innovations, std::vector<Fit>& fits);
  // Of the innovations last weighed, up to a constant.
  double log_likelihood(const std::vector<Innovation>& innovations,
                        const std::vector<Fit>& fits) const;
  // How many of a sensor's measurements it remembers.
  double seen(Index sensor) const { return sensors_[sensor].seen; }
  void end_bursts();
  void exchange(Archive& archive);

 private:
  struct Sensor {
    double shares[kWidths];
    double last[kWidths];  // The posterior of the last measurement.
    double seen, stayed, outliers;

    void exchange(Archive& archive);
  };

  std::vector<Sensor> sensors_;
  double shared_ = 0;
  double outliers_ = 0;
};

}  // namespace itl::streams
