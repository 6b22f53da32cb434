#include "stats/recording/heaps.hpp"

#include <cmath>
#include <numeric>

#include "stats/bulk.hpp"
#include "stats/quantile.hpp"
#include "stats/recording/evidence.hpp"

namespace itl::stats {
namespace {

// The count that `above` others reach, or 0 if there are no more counts than that.
double count_below(Vector counts, Index above) {
  const Index n = length(counts);
  return above < n ? order_statistic(counts.data(), n, n - 1 - above) : 0;
}

// I at the multiples of a frequency, from 0 to `last`.
Vector periodogram(const Vector& values, const Vector& counts, double frequency, Index last) {
  const Index n = length(values);
  Vector cosines(n), sines(n), real = counts, imaginary(n, 0.0), powers;
  for (Index k = 0; k < n; ++k) {
    const double cycles = frequency * (values[k] - values[n / 2]);
    const double angle = std::abs(cycles) < 1e15 ? 2 * kPi * cycles : 0;
    cosines[k] = std::cos(angle), sines[k] = std::sin(angle);
  }
  const double all = total(counts);
  while (length(powers) <= last) {
    powers.push_back((std::pow(total(real), 2) + std::pow(total(imaginary), 2)) / all);
    for (Index k = 0; k < n; ++k) {
      const double turned = real[k] * cosines[k] - imaginary[k] * sines[k];
      imaginary[k] = real[k] * sines[k] + imaginary[k] * cosines[k], real[k] = turned;
    }
  }
  return powers;
}

// The mean power of the noise about a frequency, from its lower quartile, which lines leave alone.
double noise_about(const Vector& powers, Index j) {
  Vector near(powers.begin() + j / 2, powers.begin() + std::min(j + j / 2 + 1, length(powers)));
  return std::max(quantile(near, 0.25) / -std::log(0.75), 1.0);
}

double highest_near(const Vector& powers, Index j, Index reach) {
  return *std::max_element(powers.begin() + j - reach,
                           powers.begin() + std::min(j + reach + 1, length(powers)));
}

// A line of amplitude a needs a kernel of about its period times the fourth root of a.
Lattice harder_to_smooth(const Lattice& a, const Lattice& b) {
  return exceeds(b.step * std::pow(b.share, 0.25), a.step * std::pow(a.share, 0.25)) ? b : a;
}

// Frequency j has a period of 2 top / j units. A line's share is its amplitude over that at 0.
Lattice strongest_line(const Vector& powers, double top, double unit) {
  const Index last = length(powers) - 1;
  // The more frequencies are searched, the higher the noise reaches among them.
  const double bar = kConvincing + std::log(1.0 * last / kLowestFrequency);
  Lattice found;
  for (Index j = kLowestFrequency; j <= last; ++j) {
    if (!(powers[j] > bar) || exceeds(highest_near(powers, j, 1), powers[j])) continue;
    const double least = bar * noise_about(powers, j);
    const Index harmonic = std::min<double>(top / j, kHarmonics);
    if (powers[j] < least || harmonic * j > last) continue;
    const double echo = highest_near(powers, harmonic * j, harmonic / 2);
    if (echo < std::max(least, kFaintestHarmonic * powers[j])) continue;
    const double units = 2 * top / j, whole = std::rint(units);
    const double period = std::abs(2 * top / whole - j) < 1 ? whole : units;
    found = harder_to_smooth(found, {unit * period, std::sqrt(powers[j] / powers[0])});
  }
  return found;
}

// Among the values that lie `trimmed` or more places from either end.
Lattice heaps_within(const ValueCounts& column, Index trimmed, double step) {
  const Index n = column.size() - 2 * trimmed;
  if (n < kFewValues) return {};
  const auto first = column.amounts.counts.begin() + trimmed;
  // A long column is judged by its commonest values. An atom would raise I everywhere, so the
  // highest counts are winsorised.
  const double rarest = count_below({first, first + n}, kMostSampled);
  const double cap = count_below({first, first + n}, kWinsorised);
  Vector values, counts, ties;
  double all = 0;
  for (Index k = 0; k < n; ++k) {
    all += std::min(first[k], cap);
    if (!(first[k] > rarest)) continue;
    values.push_back(column.values[trimmed + k]), counts.push_back(std::min(first[k], cap));
    if (first[k] > 1) ties.push_back(values.back());
  }
  if (length(ties) < 3) return {};
  std::adjacent_difference(ties.begin(), ties.end(), ties.begin());
  const double unit = step > 0 ? step : median({ties.begin() + 1, ties.end()}) / (2 * kHarmonics);
  const double range = weighted_quantile(values, counts, 1 - kSpanTail + 2 * kTie) -
                       weighted_quantile(values, counts, kSpanTail);
  const Bulk bulk = bulk_of({values.begin(), values.end()}, {counts.begin(), counts.end()});
  const double span = std::min(range, kSpanScales * bulk.scale);
  const double top = std::ceil(2 * span / unit / (1 + kGapError));
  if (!(top >= kLowestFrequency && top < kInfinity)) return {};
  const Index last = std::min<double>(top, 2 * kMostSampled);
  const double share = total(counts) / all;
  // Frequencies this far apart would alias any value beyond two spans.
  const double low = median(values, counts, Side::kLower),
               high = median(values, counts, Side::kUpper);
  for (Index k = 0; k < length(values); ++k) {
    if (is_longer(std::max(low - values[k], values[k] - high), 2 * span)) counts[k] = 0;
  }
  Lattice found =
      strongest_line(periodogram(values, counts, 1 / (2 * top * unit), last), top, unit);
  found.share *= share;
  // Periods that are too short for these frequencies are sought among the central values.
  if (last == top) return found;
  return harder_to_smooth(found, heaps_within(column, trimmed + (n - n / kZoom) / 2, step));
}

}  // namespace

Lattice find_heaps(const ValueCounts& column, double step) { return heaps_within(column, 0, step); }

}  // namespace itl::stats
