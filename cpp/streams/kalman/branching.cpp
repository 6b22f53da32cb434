// A fresh offset is normal, but its variance is raised by any factor τ that it takes to cover the
// innovation, at the cost of 1 / √τ in chance. That gives it Cauchy's tail.
#include "streams/kalman/branching.hpp"

namespace itl::streams::kalman {
namespace {

constexpr double kFarthest = 1e60;  // Deviations. Beyond that, squares would overflow.

double squared_over(double value, double variance) { return value / variance * value; }

}  // namespace

Branching::Branching(Index states, Index sensors)
    : states_(states), innovations_(sensors), gauges_(sensors) {}

// factor(sensor, its squared distance from the prediction) is for the states linked to that sensor.
template <class Factor>
void Branching::widen_to_cover(Hypothesis& parent, const Moment& now, Factor factor) const {
  parent.widening.assign(states_, 0);
  for (Index i = 0; i < length(gauges_); ++i) {
    if (!now.has(i) || gauges_[i].spread == 0) continue;
    const double own = factor(i, squared_over(innovations_[i], gauges_[i].spread));
    if (own == 0) continue;
    now.matrices.mark_linked(i, std::min(own, kLargestWidening), parent.widening);
  }
  parent.bank.widen(parent.widening);
}

void Branching::advance(Owned parent, double behind, const Moment& now, Hypotheses& children) {
  Bank& bank = parent->bank;
  now.matrices.move(now.model, now.step, bank.centre());
  bank.predict(now.matrices, now.ladder.ratios, now.ladder.near(parent->visits));
  parent->widening.clear();
  parent->jumped = false;
  compare(*parent, now);
  // A diffuse belief stands for one that is infinitely wide, so it covers any reading.
  if (parent->vague && bank.has_scale()) {
    widen_to_cover(*parent, now, [&](Index i, double distance) {
      return gauges_[i].spread > kDiffuse * gauges_[i].usual && distance > 1 ? distance : 0;
    });
    compare(*parent, now);
  }
  least_ = behind > 0 ? std::min(kNegligible * std::exp(behind), 1.0) : kNegligible;
  branch(std::move(parent), now, children);
}

void Branching::restart(Owned parent, const Moment& now, Hypotheses& children) {
  compare(*parent, now);
  widen_to_cover(*parent, now, [&](Index i, double distance) {
    return parent->sensors[i].place > 0 ? std::max(kVague * distance, kDiffuse) : 0;
  });
  parent->restart();
  compare(*parent, now);
  least_ = kNegligible;
  branch(std::move(parent), now, children);
}

// Whether a reading is near a prediction that is itself sure, so that to take it does no harm.
bool Branching::is_ordinary(Index i, double error, double variance) const {
  return error * error < kOrdinary * variance && variance < kOrdinary * gauges_[i].usual;
}

// Sets the innovations and the gauges.
void Branching::compare(Hypothesis& parent, const Moment& now) {
  const Bank& bank = parent.bank;
  now.matrices.compare(now.model, now.step, now.readings, bank.centre(), innovations_.data());
  rung_ = likeliest(bank.chances());
  const double scale = bank.scales()[rung_], ratio = now.ladder.ratios[rung_];
  parent.vague = parent.measured = false;
  ordinary_ = true;
  for (Index i = 0; i < length(gauges_); ++i) {
    if (!now.has(i)) continue;
    const StepModel::Sensor& sensor = now.matrices.sensors[i];
    const double spread = scale * bank.forecast(sensor.row, 0, 0).spread[rung_];
    const double usual = scale * (sensor.noise + ratio * sensor.drive);
    const Index place = parent.sensors[i].place;
    const double offset = place > 0 ? bank.centre()[place] : 0;
    gauges_[i] = {spread, spread + scale * sensor.noise, usual, offset * offset};
    double& innovation = innovations_[i];
    if (!(innovation * (1 / kFarthest) * innovation < kFarthest * usual))
      innovation = std::copysign(kFarthest * std::sqrt(usual), innovation);
    parent.vague |= spread > kVague * usual;
    parent.measured = true;
    ordinary_ &= is_ordinary(i, innovation, gauges_[i].total);
  }
}

void Branching::branch(Owned parent, const Moment& now, Hypotheses& children) {
  const Index m = length(gauges_);
  for (Hypothesis::Sensor& sensor : parent->sensors)
    sensor = {sensor.phase, sensor.place, std::nan("")};
  parent->faults = 0;
  if (!parent->measured) return children.push_back(std::move(parent));
  if (!parent->vague) least_ = std::max(least_, kWorthBranching);

  const bool faulty = parent->joint_phase != kClear;
  double excess = 0;
  for (Index i = 0; faulty && i < m; ++i) excess += excess_if_kept(i, *parent, now);
  if (faulty && excess < kRuledOut) fail_together(pool.copy(*parent, children), kKept, now);
  if (parent->bank.has_scale() &&
      (parent->vague || ((!ordinary_ || faulty) && joint_odds(*parent, now) > least_)))
    fail_together(pool.copy(*parent, children), kFresh, now);
  if (faulty) parent->end_faults();
  parent->chance = parent->joint.take(parent->joint_phase, kSound);

  // A vague prediction leaves the first sensor to judge the others, so the last gets a turn too.
  if (parent->vague && m > 1 && !now.matrices.is_correlated()) {
    parent->chance /= 2;
    pool.copy(*parent, family_);
    take_each(m - 1, -1, now, children);
  }
  family_.push_back(std::move(parent));
  take_each(0, 1, now, children);
}

// Of a fresh offset on all sensors, over sound readings and lone offsets. It errs upwards, by
// taking sound readings for normal and independent.
double Branching::joint_odds(const Hypothesis& parent, const Moment& now) const {
  const double chance = parent.joint.chance(parent.joint_phase, kFresh);
  double volume = 1, distance = 0, largest = 0;
  for (Index i = 0; i < length(gauges_); ++i) {
    if (!now.has(i)) continue;
    const double squared = squared_over(innovations_[i], gauges_[i].total);
    volume *= gauges_[i].total / widened(i, gauges_[i].total, parent.joint);
    distance += squared;
    largest = std::max(largest, squared);
  }
  const double odds = chance / (1 - chance) * std::sqrt(volume) * std::exp(0.5 * distance);
  if (odds < least_ || length(gauges_) == 1) return odds;
  // The same with the farthest reading taken as a lone offset, which is as likely as in a joint
  // one.
  const double lone = parent.lone.chance(kClear, kFresh);
  const double rest = std::pow(volume, 1 - 1.0 / length(gauges_));
  const double others = std::isinf(distance) ? distance : std::max(distance - largest, 0.0);
  return std::min(odds, chance / lone * std::sqrt(rest) * std::exp(0.5 * others));
}

// The squared distance of a reading with the sensor's last offset, less that with none.
double Branching::excess_if_kept(Index i, const Hypothesis& parent, const Moment& now) {
  if (!now.has(i) || parent.sensors[i].place == 0) return 0;
  const Forecast kept = forecast(parent, i, true, now);
  return squared_over(kept.error[rung_], variance_of(kept, parent)) -
         squared_over(innovations_[i], gauges_[i].total);
}

// An innovation's variance with a fresh offset. That is of the usual size, which is larger after a
// gap, or as large as the offset which it replaces.
double Branching::widened(Index i, double variance, const FaultRates& rates) const {
  const double usual = gauges_[i].usual;
  return variance + std::max(rates.offset_variance() * usual, gauges_[i].offset) +
         std::min(variance, kWidest * usual);
}

double Branching::variance_of(const Forecast& forecast, const Hypothesis& child) const {
  return child.bank.scales()[rung_] * (forecast.spread[rung_] + forecast.noise[rung_]);
}

void Branching::fail_together(Hypothesis& child, Event event, const Moment& now) {
  if (event == kFresh) child.end_faults();
  double squares = 0, fresh = 0;
  for (Index i = 0; i < length(gauges_); ++i) {
    if (!now.has(i) || child.sensors[i].place > 0) continue;
    squares += squared_over(innovations_[i], widened(i, gauges_[i].total, child.joint));
    fresh += 1;
  }
  const double cover = std::max(1.0, squares / std::max(fresh, 1.0));
  child.chance = child.joint.take(child.joint_phase, event) / std::sqrt(cover);
  for (Index i = 0; i < length(gauges_); ++i) {
    if (!now.has(i)) continue;
    const bool kept = child.sensors[i].place > 0;
    const double variance = cover * widened(i, gauges_[i].total, child.joint) - gauges_[i].total;
    take(child, i, forecast(child, i, kept, now), kept ? 0 : variance, 1, now);
  }
  if (fresh > 0 && !child.vague) child.joint.note_size(squares / fresh);
}

void Branching::take_each(Index first, Index direction, const Moment& now, Hypotheses& children) {
  for (Index i = first; i >= 0 && i < length(gauges_); i += direction) {
    if (!now.has(i)) continue;
    for (Index k = length(family_) - 1; k >= 0; --k) branch_at(i, *family_[k], now);
    if (family_.size() > 1) pool.prune(family_);
  }
  for (Owned& child : family_) children.push_back(std::move(child));
  family_.clear();
}

// The likeliest event for one sensor happens to the child, and the others to copies of it.
void Branching::branch_at(Index i, Hypothesis& child, const Moment& now) {
  const Forecast sound = forecast(child, i, false, now);
  if (length(gauges_) == 1) return take(child, i, sound, 0, 1, now);
  Phase& phase = child.sensors[i].phase;
  const double variance = variance_of(sound, child), error = sound.error[rung_];
  const bool ordinary = is_ordinary(i, error, variance);
  const bool may_keep = phase != kClear && excess_if_kept(i, child, now) < kRuledOut;
  if ((ordinary || !child.bank.has_scale()) && !may_keep && phase != kErratic) {
    const double chance = child.lone.take(phase, kSound);
    if (child.sensors[i].place == 0) return take(child, i, sound, 0, chance, now);
    child.drop_offset(i);
    return take(child, i, forecast(child, i, false, now), 0, chance, now);
  }

  const double wide = widened(i, variance, child.lone);
  const double squared = squared_over(error, wide), cover = std::max(1.0, squared);
  const auto log_chance = [&](Event event) { return std::log(child.lone.chance(phase, event)); };
  const double scores[kEvents] = {
      log_chance(kSound) + child.bank.log_density(sound),
      may_keep ? log_chance(kKept) + child.bank.log_density(forecast(child, i, true, now))
               : -kInfinity,
      log_chance(kFresh) - std::log(cover * std::sqrt(wide)) - 0.5 * squared / cover - kLogSqrt2Pi};
  const auto follow = [&](Hypothesis& branch, Event event) {
    if (event != kKept) branch.drop_offset(i);
    const double chance = branch.lone.take(branch.sensors[i].phase, event);
    const Forecast seen = forecast(branch, i, event == kKept, now);
    if (event != kFresh) return take(branch, i, seen, 0, chance, now);
    take(branch, i, seen, cover * wide - variance, chance / std::sqrt(cover), now);
    if (variance < kVague * gauges_[i].usual) branch.lone.note_size(squared);
  };
  const auto best = static_cast<Event>(std::max_element(scores, scores + kEvents) - scores);
  for (const Event event : {kSound, kKept, kFresh}) {
    if (event != best && scores[event] > scores[best] + std::log(least_))
      follow(pool.copy(child, family_), event);
  }
  follow(child, best);
}

// Of the part of a reading whose noise is independent of the earlier sensors'.
Forecast Branching::forecast(const Hypothesis& child, Index sensor, bool keeps, const Moment& now) {
  const StepModel::Sensor& own = now.matrices.sensors[sensor];
  double innovation = innovations_[sensor];
  row_ = &own.row;
  if (keeps || !own.earlier.empty()) {
    mixed_row_ = own.row;
    const auto include_offset = [&](Index i, double multiple) {
      const Index place = child.sensors[i].place;
      if (place == 0) return;
      mixed_row_.push_back({place, multiple});
      innovation -= multiple * child.bank.centre()[place];
    };
    if (keeps) include_offset(sensor, 1);
    for (const auto& [i, multiple] : own.earlier) {
      for (const Entry& entry : now.matrices.sensors[i].row)
        add_to(mixed_row_, {entry.at, multiple * entry.value});
      innovation += multiple * innovations_[i];
      include_offset(i, multiple);
    }
    row_ = &mixed_row_;
  }
  Forecast found = child.bank.forecast(*row_, innovation, own.own_noise);
  found.tells_scale = variance_of(found, child) < kDiffuse * gauges_[sensor].usual;
  return found;
}

// Corrects a branch by the reading last forecast, with a fresh offset if its variance is positive.
void Branching::take(Hypothesis& child, Index i, Forecast seen, double offset_variance,
                     double chance, const Moment& now) {
  Bank& bank = child.bank;
  Hypothesis::Sensor& sensor = child.sensors[i];
  const bool fresh = offset_variance > 0, kept = sensor.place > 0;
  sensor.weight = kept ? 0 : 1;
  sensor.noise = bank.scales()[rung_] * now.matrices.sensors[i].noise;
  sensor.offset_variance = offset_variance;
  sensor.kept = kept;
  if (fresh) {
    sensor.weight = gauges_[i].usual / (gauges_[i].usual + offset_variance);
    sensor.place = bank.size();
    seen.noise += offset_variance / bank.scales();
    seen.tells_scale = false;
  }
  bank.correct(*row_, seen, chance * std::exchange(child.chance, 1));
  if (fresh) bank.add_offset(seen, now.matrices.sensors[i].own_noise);
  if (bank.is_due()) child.weigh();
  child.faults += fresh || kept;
}

}  // namespace itl::streams::kalman
