// Forecasts a series one step ahead, through spikes, gaps and changes of level.
#pragma once

#include "streams/streams.hpp"

namespace itl::streams {

class Predictor {
 public:
  virtual ~Predictor() = default;
  virtual std::unique_ptr<Predictor> clone() const = 0;
  virtual void exchange(Archive& archive) = 0;

  // Takes a sample within ±1e150, or NaN for a missing one, and returns its error. It cannot fail.
  virtual double update(double sample) = 0;
  // Writes each sample's forecast, and the kernel width for its error. An interrupted run has taken
  // some of the samples.
  virtual void run(const double* samples, Index count, double* outputs, double* widths,
                   Context& context) = 0;
};

std::unique_ptr<Predictor> make_predictor(Index taps, bool nonlinear);

}  // namespace itl::streams
