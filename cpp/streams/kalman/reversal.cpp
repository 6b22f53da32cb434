#include "streams/kalman/reversal.hpp"

#include "infra/eigen.hpp"

// After the settings above.
#include <Eigen/LU>

namespace itl::streams {
namespace {

// In steps that have a measurement. A false start is over within the first, and the reversed track
// has as many again to shed what it has inherited from it.
constexpr Index kJudged = 16, kReversed = 2 * kJudged;
constexpr Index kTrueTrack = 5;  // Readings in a row; outliers seldom line up so long.
constexpr double kUsed = 0.5;    // A weight.

}  // namespace

StateSpace Reversal::model() const {
  StateSpace model;
  model.transition = {transition.data(), states * states};
  model.observation = {observation.data(), sensors * states};
  model.process_noise = {process_noise.data(), states * states};
  model.observation_noise = {observation_noise.data(), sensors * sensors};
  model.shift = {shift.data(), states};
  return model;
}

std::optional<Reversal> reverse_start(const StateSpace& model, const Steps& steps, Index states,
                                      const History& forward) {
  if (model.move || model.observe || model.residual || steps.count == 0) return {};
  const Index n = states, m = length(forward.innovations) / steps.count;
  Reversal reversal{0, 0, n, m};
  bool trusted = false;
  for (Index step = 0, measured = 0; step < steps.count && measured <= kReversed; ++step) {
    const Innovation* seen = &forward.innovations[step * m];
    if (std::none_of(seen, seen + m, [](const Innovation& one) { return one.present; })) continue;
    reversal.count = step;
    if (++measured > kJudged + 1) continue;
    reversal.judged = step;
    trusted |= std::any_of(seen, seen + m, [](const Innovation& one) { return one.is_unsure(); });
  }
  if (!trusted) return {};

  using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Given = Eigen::Map<const Matrix>;
  const auto append = [](Vector& to, const double* from, Index size) {
    to.insert(to.end(), from, from + size);
  };
  Matrix inverse, half, noise, shift = Matrix::Zero(n, 1);
  for (Index step = reversal.count - 1; step >= 0; --step) {
    if (inverse.size() == 0 || model.transition.stride != 0 || model.process_noise.stride != 0) {
      inverse = Given(model.transition[step + 1], n, n).partialPivLu().inverse();
      half = inverse.lazyProduct(Given(model.process_noise[step + 1], n, n));
      noise = half.lazyProduct(inverse.transpose());
      if (!inverse.allFinite() || !noise.allFinite()) return {};
    }
    if (model.shift.data) shift = -inverse.lazyProduct(Given(model.shift[step + 1], n, 1));
    append(reversal.transition, inverse.data(), n * n);
    append(reversal.process_noise, noise.data(), n * n);
    append(reversal.shift, shift.data(), n);
    append(reversal.observation, model.observation[step], m * n);
    append(reversal.observation_noise, model.observation_noise[step], m * m);
    append(reversal.measurements, steps.measurements + step * m, m);
  }
  return reversal;
}

std::optional<Vector> without_refuted(const Steps& steps, const Reversal& reversal,
                                      const History& forward, const History& backward) {
  const Index m = reversal.sensors;
  std::vector<Index> refuted;
  bool misled = false;
  for (Index i = 0; i < m; ++i) {
    for (Index step = 0, run = 0; step < reversal.judged; ++step) {
      const Innovation& first = forward.innovations[step * m + i];
      const Innovation& second = backward.innovations[(reversal.count - 1 - step) * m + i];
      misled |= forward.jumped[step];
      if (!second.present) continue;
      const bool disputed = second.is_surprising() && first.weight > kUsed;
      if (second.is_surprising()) refuted.push_back(step * m + i);
      misled |= disputed || (!first.present && !second.is_surprising());
      run = disputed ? run + 1 : 0;
      if (run == kTrueTrack) return {};
    }
  }
  if (!misled || refuted.empty()) return {};
  Vector kept(steps.measurements, steps.measurements + steps.count * m);
  for (Index at : refuted) kept[at] = std::numeric_limits<double>::quiet_NaN();
  return kept;
}

}  // namespace itl::streams
