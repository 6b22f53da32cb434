#include "measures/dependence/gains.hpp"

namespace itl::measures {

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
  if ((cell - 1.0) * (part - 1) > kFaded * strip || cell + part > strip) {
    return static_cast<Rank>(harmonic_[strip] - harmonic_[part] - harmonic_[cell]);
  }
  // The offset is symmetric in the cell and the part, and the smaller has the shorter series.
  const Rank fewer = std::min(cell, part), more = std::max(cell, part);
  double sum = 0, all_miss = 1;
  for (Rank j = 1; j < fewer; ++j) {
    all_miss *= static_cast<double>(strip - more - j + 1) / (strip - j);
    sum += all_miss / j;
  }
  return static_cast<Rank>(static_cast<Gain>(sum / kGainUnit + 0.5) - harmonic_[fewer]);
}

}  // namespace itl::measures
