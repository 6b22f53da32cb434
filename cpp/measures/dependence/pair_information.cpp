#include "measures/dependence/pair_information.hpp"

#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "measures/dependence/partition.hpp"

namespace itl::measures {
namespace {

// Set together, for the least error on bench/accuracy/known_information.py that keeps shuffled real
// columns near 0. In the plane, a sharp edge keeps 0.71 of its gain per row from one octave to the
// next, and a smooth density 0.5.
struct Geometry {
  double fade;
  double variance;  // Of one cut's gain, after the mean over partitions.
  double surprise;  // In those variances: the squared miss that overrules a forecast.
};
constexpr Geometry kPlane{0.66, 0.07, 30}, kByLevel{0.59, 0.14, 60};
constexpr double kFadeFollows = 0.32;    // How far the fade follows that of the last two octaves.
constexpr double kForecastError = 0.25;  // Relative to the recent gain.
// Of the series of forecasts for cells of one row. Cells of two have taken the rest by being cut
// until their rows part.
constexpr double kUnseenShare = 0.33;
constexpr int kFirstOctave = 3;   // The smallest cells that are always cut.
constexpr double kTrusted = 0.6;  // Smaller ones are, while the last gain weighed this much.
// In variances: the squared gain that a table of levels must pass, and that the levels' means must.
constexpr double kTableSurprise = 16, kMeansSurprise = 4;

// The share of a gain that stands out from its noise.
double credited(double gain, double variance, double surprise) {
  const double doubt = gain * gain - surprise * variance;
  return gain > 0 && doubt > 0 ? doubt / (doubt + variance) : 0;
}

// Adds up the octaves' gains, from large cells to small. Their noise grows as they fade, so each
// is weighed against a forecast from those before it.
class Forecast {
 public:
  explicit Forecast(const Geometry& geometry) : geometry_(geometry) {}

  // An octave without noise was not observed.
  void add(const Octave& octave) {
    const double rate = this->rate(), fade = this->fade(), steady = rate * octave.exposure;
    double gain = fade * steady;
    if (octave.noise > 0) {
      const double miss = octave.gain - gain, variance = geometry_.variance * octave.noise;
      const double doubt = std::max(std::pow(kForecastError * steady, 2),
                                    miss * miss - geometry_.surprise * variance);
      weight_ = doubt / (doubt + variance);
      gain += weight_ * miss;
    }
    total_ += gain;
    gain_ = gain + fade * gain_ / 2;
    exposure_ = octave.exposure + exposure_ / 2;
    rates_ = {rate, rates_[0]};
  }

  // The share of the recent gain per row that the next octave should keep.
  double fade() const {
    const double kept = rate() < rates_[1] ? rate() / rates_[1] : rate() > 0;
    return geometry_.fade + kFadeFollows * (kept - 0.5);
  }
  double total() const { return total_; }
  double last_weight() const { return weight_; }

 private:
  double rate() const { return exposure_ > 0 ? std::max(gain_, 0.0) / exposure_ : 0; }

  Geometry geometry_;
  double total_ = 0, weight_ = 1;
  double gain_ = 0, exposure_ = 0;  // Of the recent octaves, each counting half the next.
  std::array<double, 2> rates_{};
};

double of_partition(const Axis& x, const Axis& y, bool by_level, Partition& partition,
                    Context& context) {
  partition.cut(x, y, by_level, 1 << kFirstOctave, context);
  Forecast forecast(by_level ? kByLevel : kPlane);
  int k = Partition::kOctaves - 1;
  for (; k >= kFirstOctave; --k) forecast.add(partition.octave(k));
  for (; k > 0 && forecast.last_weight() > kTrusted; --k) {
    partition.cut_further(1 << k);
    forecast.add(partition.octave(k));
  }
  for (; k > 0; --k) forecast.add({0, partition.uncut_rows(), 0});
  forecast.add({0, partition.uncut_rows() * kUnseenShare / (1 - forecast.fade()), 0});
  return forecast.total() / x.rows;
}

// No distribution has less information than the normal one whose normal scores correlate alike.
double normal_bound(const Axis& x, const Axis& y) {
  std::int64_t sum = 0;
  for (Index i = 0; i < x.rows; ++i) sum += std::int64_t{x.scores[i]} * y.scores[i];
  const double n = x.rows, correlation = sum * Axis::kScoreUnit * Axis::kScoreUnit / n;
  return -std::log(std::max(1 - correlation * correlation, 1 / n / n)) / 2 - 0.5 / (n - 1);
}

// The same bound, from the share of the normal scores' variance that the levels' means explain.
double normal_bound(const Axis& x, const Binning& levels) {
  std::vector<std::int64_t> sums(levels.below.size() - 1, 0);
  std::int64_t squares = 0;
  for (Index i = 0; i < x.rows; ++i) {
    sums[levels.cells[i]] += x.scores[i];
    squares += std::int64_t{x.scores[i]} * x.scores[i];
  }
  Gain between = 0;
  double freedom = -1;
  for (Index r = 0; r < length(sums); ++r) {
    const Rank rows = levels.below[r + 1] - levels.below[r];
    if (rows == 0) continue;
    between += std::llround(std::pow(sums[r] * Axis::kScoreUnit, 2) / rows / kGainUnit);
    ++freedom;
  }
  const double n = x.rows, spread = squares * Axis::kScoreUnit * Axis::kScoreUnit / (n - 1);
  const double left = 1 - freedom / (n - 1);
  if (left <= 0) return 0;
  const double excess = (between * kGainUnit - freedom * spread) / left;
  const double share = credited(excess, 2 * freedom * spread * spread / left, kMeansSurprise);
  return -std::log(std::max(1 - share * excess / n, 1 / n / n)) / 2;
}

// The variance of a table's gain under independence: 1/2 for each well-filled entry, and 4 for each
// pair of rows that is expected to share a sparse one.
double table_variance(const Axis& x, const Axis& y) {
  const auto levels_by_size = [](const std::vector<Rank>& below) {
    std::map<double, Index> levels;
    for (Index r = 0; r + 1 < length(below); ++r) ++levels[below[r + 1] - below[r]];
    return levels;
  };
  const auto across = levels_by_size(x.levels.below), down = levels_by_size(y.levels.below);
  const double n = x.rows;
  Gain variance = 0;
  for (const auto& [a, columns] : across) {
    for (const auto& [b, rows] : down) {
      const double pairs = (a * (a - 1)) * (b * (b - 1)) / (2 * n * (n - 1));
      const double each = (1 - a / n) * (1 - b / n) * 4 * pairs / (1 + 8 * pairs);
      variance += std::llround(columns * rows * each / kGainUnit);
    }
  }
  return variance * kGainUnit;
}

// Two columns of levels have one scale only, whose gain is shrunk by its noise.
double of_table(const Axis& x, const Axis& y, const Gains& gains, Context& context) {
  const Binning &across = x.levels, &down = y.levels;
  std::vector<Rank> next = across.below, counts(down.below.size(), 0);
  Buffer<std::uint32_t> grouped(x.rows);
  for (Index i = 0; i < x.rows; ++i) grouped[next[across.cells[i]]++] = down.cells[i];
  Gain sum = 0, chance = 0, joint = 0;
  for (Index level = 0; level + 1 < length(next); ++level) {
    const Rank begin = across.below[level], end = across.below[level + 1];
    context.checkpoint();
    for (Rank i = begin; i < end; ++i) ++counts[grouped[i]];
    for (Rank i = begin; i < end; ++i) {
      const std::uint32_t other = grouped[i];
      const Rank rows = std::exchange(counts[other], 0);
      if (rows == 0) continue;
      const Rank part = down.below[other + 1] - down.below[other];
      sum += gains.of_part(rows, end - begin, part, x.rows);
      if (rows == 1) continue;
      chance += rows * gains.chance(end - begin, part, x.rows);
      joint += std::llround(rows * std::log(rows) / kGainUnit);
    }
  }
  const double n = x.rows, gain = sum * kGainUnit;
  const double share = credited(gain, table_variance(x, y), kTableSurprise);
  if (share == 0) return 0;
  // The gain allows for rows that meet by chance. Few do if one column nearly fixes the other.
  const double unfixed = n * (std::log(n) - std::max(x.entropy, y.entropy)) - joint * kGainUnit;
  const double fixed = gain / (gain + std::max(unfixed, 0.0));
  return (gain + fixed * fixed * chance * kGainUnit) * share / n;
}

double of_axes(const Axis& x, const Axis& y, Partition& partition, Context& context) {
  const double most = std::min(x.entropy, y.entropy);
  if (most == 0) return 0;
  // Each way of looking can only miss information, so the best one counts. Numbers that repeat may
  // be codes, whose order hides what their levels show.
  double best = 0;
  if (!x.is_discrete && !y.is_discrete) {
    best = std::max({best, of_partition(x, y, false, partition, context), normal_bound(x, y)});
  }
  for (const auto& [ordered, coded] : {std::pair(&x, &y), std::pair(&y, &x)}) {
    if (ordered->is_discrete || coded->levels.cells.empty()) continue;
    best = std::max({best, of_partition(*ordered, *coded, true, partition, context),
                     normal_bound(*ordered, coded->levels)});
  }
  if (!x.levels.cells.empty() && !y.levels.cells.empty()) {
    best = std::max(best, of_table(x, y, partition.gains(), context));
  }
  return std::min(best, most);
}

// Dropping rows leaves the others in order, so nothing is sorted again.
double of_complete_rows(const RankedColumn& x, const RankedColumn& y, Partition& partition,
                        Context& context) {
  Buffer<Rank> first(x.rows), second(x.rows);
  Index n = 0;
  for (Index i = 0; i < x.rows; ++i) {
    first[n] = x.ranks[i], second[n] = y.ranks[i];
    n += (x.ranks[i] != kMissing) & (y.ranks[i] != kMissing);
  }
  if (n < 2) return 0;
  const NormalScores normal(n);
  const Axis across({first.data(), n, x.is_discrete}, normal);
  if (&x == &y) return across.entropy;
  return of_axes(across, Axis({second.data(), n, y.is_discrete}, normal), partition, context);
}

}  // namespace

Vector pair_information(const std::vector<RankedColumn>& columns, const Index* pairs, Index count,
                        Context& context) {
  const Index n = columns[0].rows;
  const NormalScores normal(n);
  std::vector<Axis> axes(columns.size());  // Empty where a cell is missing.
  context.parallel_for(length(axes), 30.0 * n * length(axes), [&](Index c, int) {
    const Rank* ranks = columns[c].ranks;
    if (std::count(ranks, ranks + n, kMissing) == 0) axes[c] = Axis(columns[c], normal);
  });

  Vector values(count);
  const double cycles = 150.0 * n * count;
  std::vector<std::optional<Partition>> partitions(context.workers(count, cycles));
  context.parallel_for(count, cycles, [&](Index pair, int worker) {
    if (!partitions[worker]) partitions[worker].emplace(n);
    Partition& partition = *partitions[worker];
    const Index a = pairs[2 * pair], b = pairs[2 * pair + 1];
    values[pair] = !axes[a].rows || !axes[b].rows
                       ? of_complete_rows(columns[a], columns[b], partition, context)
                   : a == b ? axes[a].entropy
                            : of_axes(axes[a], axes[b], partition, context);
  });
  return values;
}

}  // namespace itl::measures
