#include "stats/recording/periodicity.hpp"

#include <complex>

#include "infra/vectors.hpp"

namespace itl::stats {
namespace {

// At multiples of a frequency, from 0. Poisson's noise has a mean power of 1.
Vector powers_of(const Vector& values, const Vector& counts, double frequency, Index last) {
  std::vector<std::complex<double>> turns, terms(counts.begin(), counts.end());
  for (const double value : values) {
    const double cycles = frequency * (value - values[length(values) / 2]);
    turns.push_back(std::polar(1.0, std::abs(cycles) < 1e15 ? 2 * kPi * cycles : 0));
  }
  const double all = total(counts);
  Vector powers;
  while (length(powers) <= last) {
    std::complex<double> sum;
    for (Index k = 0; k < length(terms); ++k) sum += terms[k], terms[k] *= turns[k];
    powers.push_back(std::norm(sum) / all);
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

}  // namespace

std::optional<Lattice> strongest_period(const Tally& tally, double step) {
  if (tally.size() < kFewValues || tally.size() > kMostSampled) return std::nullopt;
  const Vector values(tally.values.begin(), tally.values.end());
  const Vector counts(tally.amounts.counts.begin(), tally.amounts.counts.end());
  const double span = weighted_quantile(values, counts, 1 - kSpanTail) -
                      weighted_quantile(values, counts, kSpanTail);
  // The frequency j has a period of 2 top / j steps.
  const double top = std::ceil(kSpanFrequencies * span / step);
  if (!(top >= 2 && top < 1e9)) return std::nullopt;
  const Index last = std::min<Index>(top, 2 * kMostSampled);
  const Vector powers = powers_of(values, counts, 1 / (2 * top * step), last);
  // The more frequencies are searched, the higher the noise reaches among them.
  const double bar = kConvincing + std::log(1.0 * last / kLowestFrequency);

  std::optional<Lattice> found;
  const auto need = [](const Lattice& line) { return line.step * std::pow(line.share, 0.25); };
  for (Index j = kLowestFrequency; j <= last; ++j) {
    if (!(powers[j] > bar) || powers[j] < highest_near(powers, j, 1)) continue;
    const double least = bar * noise_about(powers, j);
    // The lines of true modes fade with each harmonic, and those of heaps do not.
    const Index harmonic = std::min<Index>(top / j, kHarmonics);
    if (powers[j] < least || harmonic * j > last) continue;
    const double echo = highest_near(powers, harmonic * j, harmonic / 2);
    if (echo < std::max(least, kFaintestHarmonic * powers[j])) continue;
    const double steps = 2 * top / j, whole = std::rint(steps);
    const Lattice line{step * (std::abs(2 * top / whole - j) < 1 ? whole : steps),
                       std::min(std::sqrt(powers[j] / powers[0]), 0.99)};
    if (!found || need(line) > need(*found)) found = line;
  }
  return found;
}

}  // namespace itl::stats
