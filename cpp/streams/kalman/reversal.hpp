// A record's first steps in reverse, so that a track that has settled can judge them.
#pragma once

#include <optional>

#include "streams/kalman/smoother.hpp"

namespace itl::streams {

// Step j is the record's step count - 1 - j.
struct Reversal {
  Index count = 0;   // The record's step `count` is where the reversed track starts.
  Index judged = 0;  // The record's steps before this one are in question.
  Index states = 0, sensors = 0;
  Vector transition{}, observation{}, process_noise{}, observation_noise{}, shift{}, measurements{};

  StateSpace model() const;
};

// None if the forward pass took no reading on trust, or the model is not linear and invertible.
std::optional<Reversal> reverse_start(const StateSpace& model, const Steps& steps, Index states,
                                      const History& forward);

// The measurements with NaN for the first ones that surprised the reversed track. None if the
// forward pass has made as little of them, or if so many in a row agree that they were a true
// track.
std::optional<Vector> without_refuted(const Steps& steps, const Reversal& reversal,
                                      const History& forward, const History& backward);

}  // namespace itl::streams
