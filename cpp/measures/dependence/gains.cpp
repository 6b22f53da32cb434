#include "measures/dependence/gains.hpp"

#include <algorithm>

namespace itl::measures {
namespace {

constexpr Rank kLongestSeries = 48;

// The integral of exp(-t) / t from x on, by its power series.
double exponential_integral(double x) {
  constexpr double kEuler = 0.5772156649015329;
  double sum = -kEuler - std::log(x);
  for (double k = 1, term = x; std::abs(term) > 1e-9; term *= -x / ++k) sum += term / k;
  return sum;
}

}  // namespace

Gains::Gains(Index most_rows) : harmonic_(most_rows + 1, 0), known_(1 << kKnownBits) {
  double sum = 0;
  for (Index n = 2; n <= most_rows; ++n) {
    sum += 1.0 / (n - 1);
    harmonic_[n] = static_cast<Gain>(sum / kGainUnit + 0.5);
  }
}

Rank Gains::offset(Rank cell, Rank part, Rank strip) const {
  // The whole series is H(A - 1) - H(a - 1). Its terms fade as exp(-j (a - 1) / A).
  constexpr double kFaded = 16;
  const Gain whole = harmonic_[strip] - harmonic_[part] - harmonic_[cell];
  if ((cell - 1.0) * (part - 1) > kFaded * strip || cell + part > strip) {
    return static_cast<Rank>(whole);
  }
  // The offset is symmetric in the cell and the part, and the smaller has the shorter series.
  const Rank fewer = std::min(cell, part), more = std::max(cell, part);
  if (fewer > kLongestSeries) {
    // The terms left out are then an integral, within 3e-5.
    const double fading = -(fewer - 0.5) * std::log1p((1.0 - more) / (strip - (fewer + 1) / 2.0));
    const double rest =
        exponential_integral(std::min(fading, kFaded)) - std::exp(-fading) / (2.0 * (more - 1));
    return static_cast<Rank>(whole - std::llround(rest / kGainUnit));
  }
  double sum = 0, all_miss = 1;
  for (Rank j = 1; j < fewer; ++j) {
    all_miss *= static_cast<double>(strip - more - j + 1) / (strip - j);
    sum += all_miss / j;
  }
  return static_cast<Rank>(static_cast<Gain>(sum / kGainUnit + 0.5) - harmonic_[fewer]);
}

}  // namespace itl::measures
