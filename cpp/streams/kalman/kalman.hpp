// The correntropy Kalman filter, as the bindings see it.
#pragma once

#include <memory>
#include <optional>

#include "infra/parallel.hpp"
#include "streams/archive.hpp"
#include "streams/kalman/state_space.hpp"

namespace itl::streams {

class Kalman {
 public:
  virtual ~Kalman() = default;
  virtual std::unique_ptr<Kalman> clone() const = 0;
  virtual void exchange(Archive& archive) = 0;
  virtual Index states() const = 0;
  virtual Index sensors() const = 0;
  virtual Index steps_taken() const = 0;
  virtual void read(double* state, double* covariance, double* weight) const = 0;

  // In these three, what `model` lacks is taken from the matrices that the filter was made with.
  // They throw std::range_error on overflow, after which only `update` leaves a state of any use.
  virtual void update(const StateSpace& model, const Steps& step) = 0;
  virtual void run(const StateSpace& model, const Steps& steps, Context& context) = 0;
  virtual void smooth(const StateSpace& model, const Steps& steps, Context& context) = 0;
};

struct KalmanSettings {
  Index states = 1;
  Index sensors = 1;
  const double* state = nullptr;
  const double* covariance = nullptr;
  StateSpace constants;         // Only its four matrices, which are copied.
  std::optional<double> width;  // In deviations of an innovation. None learns the widths.
};

std::unique_ptr<Kalman> make_kalman(const KalmanSettings& settings);

}  // namespace itl::streams
