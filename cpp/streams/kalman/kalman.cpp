#include "streams/kalman/kalman.hpp"

#include <cmath>
#include <stdexcept>

namespace itl::streams::kalman {

Filter::Filter(const Start& start) : states_(start.states), sensors_(start.sensors) {
  const auto copy = [](ByStep by, Index size) {
    return Vector(by.data, by.data ? by.data + size : nullptr);
  };
  transition_ = copy(start.constants.transition, states_ * states_);
  observation_ = copy(start.constants.observation, sensors_ * states_);
  process_noise_ = copy(start.constants.process_noise, states_ * states_);
  observation_noise_ = copy(start.constants.observation_noise, sensors_ * sensors_);
}

void Filter::update(const Steps& step) {
  const StateSpace model = completed({});
  if (!holds_own_) load(model, 0);
  holds_own_ = true;
  back_up();
  try {
    advance(model, step, 0);
  } catch (...) {
    roll_back();
    throw;
  }
  read(step, 0);
  ++steps_taken_;
}

double Filter::run(const StateSpace& given, const Steps& steps, Context& context) {
  const StateSpace model = completed(given);
  const Index size = states_ + sensors_;
  const Index stretch = std::max<Index>(1, (1 << 18) / (size * size * size));
  holds_own_ = false;
  take_log_likelihood();
  for (Index begin = 0; begin < steps.count; begin += stretch) {
    if (begin > 0) context.checkpoint();
    for (Index step = begin; step < std::min(begin + stretch, steps.count); ++step) {
      load(model, step);
      advance(model, steps, step);
      if (steps.state) read(steps, step);
    }
  }
  steps_taken_ += steps.count;
  return take_log_likelihood();
}

StateSpace Filter::completed(StateSpace model) const {
  const auto complete = [](ByStep& by, const Vector& own) {
    if (by.data) return;
    if (own.empty()) throw std::invalid_argument("the model lacks a matrix");
    by.data = own.data();
  };
  if (!model.move) complete(model.transition, transition_);
  if (!model.observe) complete(model.observation, observation_);
  complete(model.process_noise, process_noise_);
  complete(model.observation_noise, observation_noise_);
  return model;
}

// An archive holds no NaN, so a missing reading's weight is saved as −1.
void exchange_weights(Archive& archive, Vector& weights) {
  for (double& weight : weights) weight = std::isnan(weight) ? -1 : weight;
  archive.field("weights", weights.data(), length(weights));
  for (double& weight : weights) weight = weight < 0 ? std::nan("") : weight;
}

void overflow() {
  throw std::range_error(
      "the state or its covariance grew beyond the range of float64: check that the "
      "measurements observe every state that the transition makes grow");
}

}  // namespace itl::streams::kalman
