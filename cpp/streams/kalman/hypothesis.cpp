#include "streams/kalman/hypothesis.hpp"

#include <string>

#include "streams/kalman/kalman.hpp"

namespace itl::streams::kalman {

Ladder::Ladder(bool scale, bool known) : known_scale(scale) {
  const Index middle = known ? 3 : 5;  // The rung whose factor is 1.
  for (Index k = 0; k < kRungs; ++k) {
    ratios.data()[k] = std::pow(known ? kRungRatio : kOpenRungRatio, k - middle);
    prior.data()[k] =
        known ? std::pow(kRungDecay, std::abs(k - middle)) * (k == middle ? kStatedOdds : 1) : 1;
  }
  prior *= 1 / sum(prior);
  for (Index k = 0; k < kRungs; ++k) {
    for (Index j = 0; j < kRungs; ++j)
      neighbours[k].data()[j] = std::pow(kRungDecay, std::abs(j - k));
  }
}

Rungs Ladder::near(const Rungs& visits) const {
  Rungs chances = 0;
  for (Index k = 0; k < kRungs; ++k) chances += visits[k] * neighbours[k];
  return chances * (1 / sum(chances));
}

Hypothesis::Hypothesis(Index n, Index m, const double* state, const double* covariance,
                       const Ladder& ladder)
    : bank(n, state, covariance, ladder.prior, ladder.known_scale),
      visits(kRungPriorSteps * ladder.prior),
      sensors(m),
      states(n) {}

void Hypothesis::drop_offset(Index sensor) {
  const Index place = std::exchange(sensors[sensor].place, 0);
  if (place == 0) return;
  bank.drop_offset(place);
  for (Sensor& other : sensors) other.place -= other.place > place;
}

void Hypothesis::end_faults() {
  for (Index i = length(sensors) - 1; i >= 0; --i) {
    drop_offset(i);
    sensors[i].phase = kClear;
  }
}

void Hypothesis::restart() {
  if (joint_phase != kClear) bank.adopt_scale(bank, 1);
  end_faults();
  joint_phase = kClear;
  jumped = true;
}

void Hypothesis::adopt_noise(const Hypothesis& other) {
  bank.adopt_scale(other.bank, kStatedDegrees);
  visits = other.visits;
  joint = other.joint;
  lone = other.lone;
}

bool Hypothesis::has_lasting_fault() const {
  const auto lasts = [](const Sensor& sensor) {
    return sensor.phase > kBegun && sensor.weight >= 0;
  };
  return joint_phase > kBegun || std::any_of(sensors.begin(), sensors.end(), lasts);
}

// By the symmetric Kullback-Leibler divergence between the states' marginal beliefs.
bool Hypothesis::is_like(const Hypothesis& other) const {
  if ((joint_phase == kClear) != (other.joint_phase == kClear)) return false;
  for (Index i = 0; i < length(sensors); ++i) {
    if (sensors[i].place != other.sensors[i].place) return false;
    if (sensors[i].kept != other.sensors[i].kept) return false;
  }
  for (Index j = 0; j < states; ++j) {
    const double a = bank.covariance(packed(j, j)), b = other.bank.covariance(packed(j, j));
    const double gap = bank.centre()[j] - other.bank.centre()[j];
    if ((gap * gap + a) / b + (gap * gap + b) / a > 2 + 2 * kAlike) return false;
  }
  return true;
}

void Hypothesis::exchange(Archive& archive) {
  Index size = states;
  Vector weights;
  for (Index i = 0; i < length(sensors); ++i) {
    const std::string name = std::to_string(i);
    archive.field((name + ".phase").c_str(), sensors[i].phase, kPhases - 1);
    archive.field((name + ".place").c_str(), sensors[i].place, states + length(sensors) - 1);
    size = std::max(size, sensors[i].place + 1);
    weights.push_back(sensors[i].weight);
  }
  exchange_weights(archive, weights);
  for (Index i = 0; i < length(sensors); ++i) sensors[i].weight = weights[i];
  bank.exchange(archive, size);
  archive.field("visits", visits.data(), kRungs);
  archive.part("joint", joint);
  archive.part("lone", lone);
  archive.field("phase", joint_phase, kPhases - 1);
  archive.field("support", support);
  archive.field("log_weight", log_weight);
}

Hypothesis& Pool::copy(const Hypothesis& hypothesis, Hypotheses& list) {
  if (spare_.empty()) return *list.emplace_back(std::make_unique<Hypothesis>(hypothesis));
  list.push_back(std::move(spare_.back()));
  spare_.pop_back();
  return *list.back() = hypothesis;
}

void Pool::release(Hypotheses& list, Index kept) {
  for (; length(list) > kept; list.pop_back()) {
    if (list.back()) spare_.push_back(std::move(list.back()));
  }
}

void Pool::prune(Hypotheses& list) {
  const auto likelier = [](const Owned& a, const Owned& b) {
    return a->log_weight > b->log_weight;
  };
  for (auto at = list.begin(); at != list.end(); ++at) {
    (*at)->weigh();
    std::rotate(std::upper_bound(list.begin(), at, *at, likelier), at, at + 1);
  }
  Index kept = 1;
  while (kept < std::min(length(list), kBeam) &&
         list[kept]->log_weight > list[0]->log_weight + std::log(kNegligible))
    ++kept;
  release(list, kept);
}

}  // namespace itl::streams::kalman
