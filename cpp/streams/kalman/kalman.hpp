// The Kalman filters, as the bindings see them.
#pragma once

#include <memory>

#include "infra/parallel.hpp"
#include "streams/archive.hpp"
#include "streams/kalman/state_space.hpp"

namespace itl::streams::kalman {

struct Start {
  Index states = 1;
  Index sensors = 1;
  const double* state = nullptr;
  const double* covariance = nullptr;
  StateSpace constants;  // Only its four matrices, which are copied.
};

class Filter {
 public:
  explicit Filter(const Start& start);
  virtual ~Filter() = default;
  virtual std::unique_ptr<Filter> clone() const = 0;
  virtual void exchange(Archive& archive) = 0;
  virtual void read(const Steps& steps, Index step) const = 0;  // Writes the outputs of a step.

  Index states() const { return states_; }
  Index sensors() const { return sensors_; }
  Index steps_taken() const { return steps_taken_; }

  // In these three, what `model` lacks is taken from the matrices that the filter was made with.
  // They throw std::range_error on overflow, after which only `update` leaves a state of any use.
  // The last two return the readings' log-likelihood.
  void update(const Steps& step);
  double run(const StateSpace& model, const Steps& steps, Context& context);
  virtual double smooth(const StateSpace& model, const Steps& steps, Context& context) = 0;

 protected:
  StateSpace completed(StateSpace model) const;

  Index steps_taken_ = 0;

 private:
  virtual void load(const StateSpace& model, Index step) = 0;  // The matrices that change there.
  virtual void advance(const StateSpace& model, const Steps& steps, Index step) = 0;
  virtual double take_log_likelihood() = 0;  // Of the steps since it was last taken.
  virtual void back_up() = 0;
  virtual void roll_back() = 0;

  Index states_, sensors_;
  Vector transition_, observation_, process_noise_, observation_noise_;
  bool holds_own_ = false;  // These four are what it last loaded.
};

void exchange_weights(Archive& archive, Vector& weights);
[[noreturn]] void overflow();

}  // namespace itl::streams::kalman
