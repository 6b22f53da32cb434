#include "bandwidth/guards/roughness.hpp"

#include <cmath>

namespace itl::bandwidth {
namespace {

constexpr int kMostHalvings = 5;
constexpr double kDeviationsBeyond = 3;  // How far past the quartiles the histogram reaches.

struct Bin {
  double mass = 0, variance = 0;
};

// Third differences cancel a smooth density. Scaled, their squares have a mean of 1 by chance,
// and a variance of 4.6 once the overlap of neighbours is counted.
bool is_rough(const std::vector<Bin>& bins) {
  double excess = 0, windows = 0;
  for (Index k = 0; k + 3 < length(bins); ++k) {
    const Bin* b = &bins[k];
    const double variance = 5 * (b[0].variance + b[1].variance + b[2].variance + b[3].variance);
    const double difference = b[0].mass - b[3].mass + 3 * (b[2].mass - b[1].mass);
    if (variance > 0) excess += difference * difference / variance - 1, ++windows;
  }
  // Derivatives pays for a narrower kernel only if it is strong as well as certain.
  return excess > std::max(2.5 * std::sqrt(4.6 * windows), 0.3 * windows);
}

}  // namespace

double finest_detail(const Likelihood& rows, Index column, const Bulk& bulk, double widest,
                     double narrowest) {
  if (!(widest >= narrowest && bulk.scale > 0)) return kInfinity;
  double size = widest;
  for (int k = 0; k < kMostHalvings && size / 2 >= narrowest; ++k) size /= 2;
  // The odd offset keeps rounded values off the edges, where the units would decide their bin.
  const double margin = kDeviationsBeyond * bulk.deviation();
  const double low = std::max(bulk.lower_quartile - margin, bulk.least) - 0.3183 * size;
  const double span = std::min(bulk.upper_quartile + margin, bulk.greatest) - low;
  const Index n = rows.points().rows();
  if (!(span / size < 4.0 * n + 4096)) return size;

  std::vector<Bin> bins(static_cast<Index>(span / size) + 1);
  const double* x = rows.points().col(column);
  const double* weights = rows.weights().cols() ? rows.weights().col(0) : nullptr;
  const double* twins = rows.twins().cols() ? rows.twins().col(0) : nullptr;
  const double per_size = 1 / size, count = length(bins);
  // Rows are taken from four places in turn, as sorted ones would queue for the same bin.
  const Index quarter = ceil_div(n, 4);
  for (Index first = 0; first < quarter; ++first) {
    for (Index i = first; i < n; i += quarter) {
      const double place = (x[i] - low) * per_size, weight = weights ? weights[i] : 1;
      if (!(place >= 0 && place < count)) continue;
      Bin& bin = bins[static_cast<Index>(place)];
      bin.mass += weight;
      bin.variance += weight * (twins ? std::max(weight - twins[i], 0.0) : weight);
    }
  }
  for (; size <= widest; size *= 2) {
    if (is_rough(bins)) return size;
    for (Index k = 0; 2 * k + 1 < length(bins); ++k) {
      const Bin &a = bins[2 * k], &b = bins[2 * k + 1];
      bins[k] = {a.mass + b.mass, a.variance + b.variance};
    }
    bins.resize(bins.size() / 2);
  }
  return kInfinity;
}

}  // namespace itl::bandwidth
