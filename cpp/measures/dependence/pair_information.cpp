#include "measures/dependence/pair_information.hpp"

#include <map>
#include <numeric>
#include <optional>

#include "measures/dependence/partition.hpp"

namespace itl::measures {
namespace {

// Set together, for the least error on bench/accuracy/known_information.py. A sharp edge keeps 0.71
// of its gain per row from one octave to the next, and a smooth density 0.5.
constexpr double kFade = 0.66, kFadeAlongOneAxis = 0.59;
constexpr double kFadeFollows = 0.32;    // How far the fade follows that of the last two octaves.
constexpr double kForecastError = 0.25;  // Relative to the recent gain.
constexpr double kCutVariance = 0.07;    // Of one cut's gain, after the mean over partitions.
constexpr double kSurprise = 30;         // In those variances: the miss that overrules a forecast.
// Of the series of forecasts for cells of one row. Cells of two have taken the rest by being cut
// until their rows part.
constexpr double kUnseenShare = 0.33;
constexpr int kFirstOctave = 3;   // The smallest cells that are always cut.
constexpr double kTrusted = 0.6;  // Smaller ones are, while the last gain weighed this much.
// In variances: the squared gain that a table must pass. It keeps shuffled real columns near 0.
constexpr double kTableSurprise = 4;

// Adds up the octaves' gains, from large cells to small. Their noise grows as they fade, so each
// is weighed against a forecast from those before it.
class Forecast {
 public:
  explicit Forecast(bool one_axis)
      : fade_(one_axis ? kFadeAlongOneAxis : kFade), variance_(kCutVariance * (one_axis ? 2 : 1)) {}

  // An octave without noise was not observed.
  void add(const Octave& octave) {
    const double rate = this->rate(), fade = this->fade(), steady = rate * octave.exposure;
    double gain = fade * steady;
    if (octave.noise > 0) {
      const double miss = octave.gain - gain, variance = variance_ * octave.noise;
      const double doubt =
          std::max(std::pow(kForecastError * steady, 2), miss * miss - kSurprise * variance);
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
    return fade_ + kFadeFollows * (kept - 0.5);
  }
  double total() const { return total_; }
  double last_weight() const { return weight_; }

 private:
  double rate() const { return exposure_ > 0 ? std::max(gain_, 0.0) / exposure_ : 0; }

  double fade_, variance_;
  double total_ = 0, weight_ = 1;
  double gain_ = 0, exposure_ = 0;  // Of the recent octaves, each counting half the next.
  std::array<double, 2> rates_{};
};

double of_partition(const Axis& x, const Axis& y, Partition& partition, Context& context) {
  partition.cut(x, y, 1 << kFirstOctave, context);
  Forecast forecast(y.is_discrete);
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

// The variance of a table's gain under independence: 1/2 for each well-filled entry, and 4 for each
// pair of rows that is expected to share a sparse one.
double table_variance(const Axis& x, const Axis& y) {
  const auto levels_by_size = [](const std::vector<Rank>& below) {
    std::map<double, Index> levels;
    for (Index r = 0; r + 1 < length(below); ++r) ++levels[below[r + 1] - below[r]];
    return levels;
  };
  const auto across = levels_by_size(x.sides[0].below), down = levels_by_size(y.sides[0].below);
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

// Two discrete columns have one scale only, whose gain is shrunk by its noise.
double of_table(const Axis& x, const Axis& y, const Gains& gains, Context& context) {
  const Halvings &across = x.sides[0], &down = y.sides[0];
  std::vector<Rank> next = across.below, counts(down.below.size(), 0);
  Buffer<std::uint32_t> grouped(x.rows);
  for (Index i = 0; i < x.rows; ++i) grouped[next[across.cells[i]]++] = down.cells[i];
  context.checkpoint();
  Gain sum = 0;
  for (Index level = 0; level + 1 < length(next); ++level) {
    const Rank begin = across.below[level], end = across.below[level + 1];
    for (Rank i = begin; i < end; ++i) ++counts[grouped[i]];
    for (Rank i = begin; i < end; ++i) {
      const std::uint32_t other = grouped[i];
      if (const Rank rows = std::exchange(counts[other], 0)) {
        sum += gains.of_part(rows, end - begin, down.below[other + 1] - down.below[other], x.rows);
      }
    }
  }
  const double gain = sum * kGainUnit, variance = table_variance(x, y);
  const double doubt = gain * gain - kTableSurprise * variance;
  return doubt > 0 ? gain * doubt / (doubt + variance) / x.rows : 0;
}

double of_axes(const Axis& x, const Axis& y, Partition& partition, Context& context) {
  const double most = std::min(x.entropy, y.entropy);
  if (most == 0) return 0;
  const double estimate =
      x.is_discrete && y.is_discrete ? of_table(x, y, partition.gains(), context)
      : x.is_discrete                ? of_partition(y, x, partition, context)
      : y.is_discrete ? of_partition(x, y, partition, context)
                      : std::max(of_partition(x, y, partition, context), normal_bound(x, y));
  return std::min(std::max(0.0, estimate), most);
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
