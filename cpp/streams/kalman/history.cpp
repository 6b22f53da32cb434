#include "streams/kalman/history.hpp"

namespace itl::streams::kalman {

History::History(Index states, Index sensors, Index count)
    : states_(states), sensors_(sensors), count_(count) {
  records_.reserve(2 * count);
  uses_.reserve(2 * count * sensors);
}

// Readings with a steady offset still show how the state moved. The offset's error is shared by
// all of them, so each counts it as if it were one of a burst of the usual length.
void History::record(Hypothesis& hypothesis) {
  const Bank& bank = hypothesis.bank;
  const Index parent = hypothesis.jumped ? records_[hypothesis.record].parent : hypothesis.record;
  hypothesis.record = length(records_);
  records_.push_back({bank.chances(), bank.stayed(), bank.scales(), hypothesis.widening, parent,
                      hypothesis.jumped, hypothesis.vague, hypothesis.is_sound()});
  for (const Hypothesis::Sensor& sensor : hypothesis.sensors) {
    const Index place = sensor.place;
    const double added =
        sensor.kept ? bank.covariance(packed(place, place)) * kUsualBurst : sensor.offset_variance;
    uses_.push_back(
        {1 + added / sensor.noise, sensor.weight, sensor.kept ? bank.centre()[place] : 0});
  }
}

// The rungs' chances are smoothed by Kim's recursion, and the scale by its own memory.
Schedule History::trace(const Hypothesis& last, const Ladder& ladder) const {
  const Index n = states_, m = sensors_;
  const Vector by_step(count_), by_state(count_ * n), by_sensor(count_ * m);
  Schedule found{by_step, by_step, by_state, by_state, by_sensor, by_sensor, by_sensor};
  std::vector<const Record*> path(count_);
  const Rungs log_ratios = log_of(ladder.ratios);
  Rungs staying = 0;
  double scale = 0, remembered = 0;
  for (Index step = count_ - 1, at = last.record; step >= 0; at = path[step--]->parent) {
    const Record& record = *(path[step] = &records_[at]);
    const Rungs chances = staying + std::max(1 - sum(staying), 0.0) * record.chances;
    staying = chances * record.stayed;
    found.process_factor[step] = std::exp(sum(chances * log_ratios));
    if (!record.vague || remembered == 0) {
      remembered = std::min(remembered + 1, std::max(kScaleMemory / static_cast<double>(m), 1.0));
      scale += (sum(chances * log_of(record.scales)) - scale) / remembered;
    }
    found.scale[step] = std::exp(scale);
    if (record.jumped) remembered = 0;

    std::copy(record.widening.begin(), record.widening.end(), &found.widening[step * n]);
    for (Index i = 0, k = step * m; i < m; ++i, ++k) {
      const Use& use = uses_[at * m + i];
      const bool lasts = use.offset != 0 && step + 1 < count_ && found.offset[k + m] != 0;
      found.offset[k] = lasts ? found.offset[k + m] : use.offset;
      found.inflation[k] = use.inflation;
      found.weight[k] = use.weight;
    }
  }
  for (Index step = 0; step < count_; ++step) {
    const auto widened = [](double factor) { return factor > 0; };
    if (std::any_of(&found.widening[step * n], &found.widening[step * n] + n, widened))
      settle_jump(path, step, found);
  }
  return found;
}

void History::settle_jump(const std::vector<const Record*>& path, Index step,
                          Schedule& found) const {
  const Index n = states_, m = sensors_;
  const auto is_kept = [&](Index at) {
    return std::any_of(&found.offset[at * m], &found.offset[at * m] + m,
                       [](double offset) { return offset != 0; });
  };
  // A steady offset that leads up to a jump was that jump already.
  Index first = step;
  while (first > 0 && is_kept(first - 1)) --first;
  first -= first < step && first > 0;
  for (Index k = step * m - 1; k >= first * m; --k) {
    const Index i = k % m;
    if (found.weight[k] < 1 && found.weight[step * m + i] == 1)
      found.weight[k] = found.inflation[k] = 1, found.offset[k] = 0;
  }
  if (first < step)
    std::swap_ranges(&found.widening[step * n], &found.widening[step * n] + n,
                     &found.widening[first * n]);

  // A track of a few readings that were taken on trust, and then given up, was a fault.
  Index start = first;
  for (Index at = first - 1, sound = 0; at >= 0 && (sound += path[at]->sound) < kShortestTrack;
       --at) {
    if (path[at]->vague && path[at]->sound) start = at;
  }
  for (Index k = start * m; k < first * m; ++k)
    found.inflation[k] = kInfinity, found.weight[k] *= 0;
  if (start == first) std::copy_n(&found.widening[first * n], n, &found.jumps[first * n]);
}

}  // namespace itl::streams::kalman
