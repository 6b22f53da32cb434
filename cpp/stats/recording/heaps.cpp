#include "stats/recording/heaps.hpp"

namespace itl::stats {
namespace {

struct Spike {
  double value, sharpness, level;  // The last two are in a Poisson count's deviations.
};

std::vector<Spike> sharpest(std::vector<Spike> spikes, Index most) {
  if (length(spikes) <= most) return spikes;
  Vector heights =
      sample_of(length(spikes), length(spikes), [&](Index k) { return spikes[k].sharpness; });
  const double least = order_statistic(heights.data(), length(heights), length(heights) - most);
  const auto is_blunt = [=](const Spike& spike) { return spike.sharpness < least; };
  spikes.erase(std::remove_if(spikes.begin(), spikes.end(), is_blunt), spikes.end());
  return spikes;
}

struct Run {
  double evidence, end, periods;
};

// Walks on from one heap, and adds up the log odds that the next places hold heaps too. Without
// heaps, each cell of a period is as likely as any other to be its sharpest, second sharpest, ...
Run follow(const Series& series, const std::vector<Spike>& spikes, Heaps heaps, double base,
           double noise) {
  const double reach = std::abs(heaps.step) * (0.5 + heaps.tolerance / 2);
  const auto sites_below = [&](double value) {
    const auto is_below = [&](Index position) { return series.tally.values[position] < value; };
    return std::partition_point(series.positions.begin(), series.positions.end(), is_below);
  };
  Run now{0, heaps.origin, 0}, best = now;
  double last_level = 0, changes = 0;
  while (now.evidence > best.evidence - kConvincing && now.periods < kMostSampled) {
    const double place = now.end += heaps.step;
    ++now.periods;
    const auto first = std::partition_point(spikes.begin(), spikes.end(), [&](const Spike& spike) {
      return spike.value < place - reach;
    });
    double own = -kInfinity, level = 0;
    auto last = first;
    for (; last < spikes.end() && last->value < place + reach; ++last) {
      const bool on_place = std::abs((last->value - place) / heaps.step) <= heaps.tolerance;
      if (on_place && last->sharpness > own)
        own = last->sharpness, level = last->level, now.end = last->value;
    }
    const double rank =
        std::count_if(first, last, [=](const Spike& spike) { return spike.sharpness >= own; });
    // On a lattice only the filled cells count, or narrow true modes would pass for heaps.
    const double cells = std::min<double>(
        0.5 / heaps.tolerance,
        base > 0 ? sites_below(place + reach) - sites_below(place - reach) : kInfinity);
    now.evidence +=
        std::log(own > -kInfinity ? kSharpestHeap * cells / (rank * rank * rank) : kMissingHeap);
    // Chance seldom makes such a spike at all. Where heaps are most of the values they inflate the
    // noise, and are each other's neighbours; the changes from heap to heap measure it then.
    if (now.periods > 1) changes += std::abs(level - last_level);
    last_level = level;
    const double wobble =
        now.periods > 1 ? std::clamp(changes / (now.periods - 1), 1.0, noise) : noise;
    if (rank == 1 && (cells > 1 ? own : level - 2) > kPlainHeap * wobble)
      now.evidence += kPlainHeap;
    if (now.evidence > best.evidence) best = now;
  }
  return best;
}

}  // namespace

std::optional<Heaps> find_heaps(const Series& series, double base) {
  const Index last = series.size() - 1;
  if (last < 2) return std::nullopt;
  const double noise = series.noise();
  std::vector<Spike> spikes;
  for (Index k = 0; k <= last; ++k) {
    // Of equally sharp spikes, those nearer the middle come first.
    if (series.count(k) > 1)
      spikes.push_back({series.value(k),
                        series.sharpness(k) - 1e-6 * std::abs(2.0 * k - last) / (last + 1),
                        series.height(k, 0)});
  }
  spikes = sharpest(std::move(spikes), kMostSampled);
  const std::vector<Spike> seeds = sharpest(spikes, kHeapSeeds);
  std::optional<Heaps> found;
  double best = kConvincing;
  const auto consider = [&](double origin, double step) {
    if (!(step * kSimilarGaps > base && step < kInfinity)) return;
    if (found && std::abs(step / found->step - 1) < kExactFit && found->holds(origin)) return;
    const double tolerance = std::max(kExactFit, kEqualGaps * base / step / 2);
    const Run down = follow(series, spikes, {origin, -step, tolerance}, base, noise);
    const Run up = follow(series, spikes, {origin + step, step, tolerance}, base, noise);
    // Codes can be evenly spaced too, but lie apart from the other values.
    const bool central =
        down.end <= series.value(last - last / 2) && series.value(last / 2) <= up.end;
    if (!central || down.evidence + up.evidence <= best) return;
    best = down.evidence + up.evidence;
    found = Heaps{down.end, (up.end - down.end) / (down.periods + 1 + up.periods), tolerance};
  };
  for (Index k = 0; k + 1 < length(seeds); ++k) {
    consider(seeds[k].value, seeds[k + 1].value - seeds[k].value);
  }
  // No two of the seeds need be neighbours.
  for (double parts = 2, step = found ? found->step : 0; found && parts <= 5; ++parts) {
    consider(found->origin, step / parts);
  }
  return found;
}

}  // namespace itl::stats
