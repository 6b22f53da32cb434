#include "bandwidth/guards/roughness.hpp"

#include <cmath>

#include "stats/tuning.hpp"

namespace itl::bandwidth {
namespace {

struct Bin {
  double mass = 0, variance = 0;
};

// Third differences cancel a smooth density. Scaled, their squares have a mean of 1 by chance,
// and a variance of 4.6 once the overlap of neighbours is counted.
bool is_rough(const std::vector<Bin>& bins) {
  const auto is_filled = [](const Bin& bin) { return bin.mass > 0; };
  // The outermost filled bins may straddle an edge.
  const Index first = std::find_if(bins.begin(), bins.end(), is_filled) - bins.begin() + 1;
  const Index end = bins.rend() - std::find_if(bins.rbegin(), bins.rend(), is_filled) - 1;
  double excess = 0, windows = 0;
  for (Index k = first; k + 3 < end; ++k) {
    const Bin* b = &bins[k];
    const double variance = 5 * (b[0].variance + b[1].variance + b[2].variance + b[3].variance);
    const double difference = b[0].mass - b[3].mass + 3 * (b[2].mass - b[1].mass);
    if (variance > 0) excess += difference * difference / variance - 1, ++windows;
  }
  // Detail pays for a narrower kernel only if it is strong as well as certain.
  return excess >
         std::max(stats::kRoughErrors * std::sqrt(4.6 * windows), stats::kRoughExcess * windows);
}

}  // namespace

double narrowest_rough_bin(const Likelihood& rows, Index column, const stats::Bulk& bulk,
                           double widest, double narrowest) {
  if (!(widest >= narrowest && bulk.scale > 0)) return kInfinity;
  double size = widest;
  while (size / 2 >= std::max(narrowest, widest / stats::kFarGaps)) size /= 2;
  // The bins start at the quartile of the shorter tail and run towards the longer one, so that a
  // column and its negative have the same ones. The odd offset keeps rounded values off the edges.
  const bool rising = bulk.greatest - bulk.upper_quartile >= bulk.lower_quartile - bulk.least;
  const double margin = stats::kFence / 2 * bulk.deviation() + size / kPi;
  const double origin = rising ? bulk.lower_quartile - margin : bulk.upper_quartile + margin;
  const double count = std::ceil((bulk.upper_quartile - bulk.lower_quartile + 2 * margin) / size);
  const Index n = rows.points().rows();
  if (!(0 < count && count < 4.0 * n + 4096)) return size;

  std::vector<Bin> bins(static_cast<Index>(count));
  const double* x = rows.points().col(column);
  const double* weights = rows.weights().cols() ? rows.weights().col(0) : nullptr;
  const double* twins = rows.twins().cols() ? rows.twins().col(0) : nullptr;
  const double per_size = (rising ? 1 : -1) / size;
  // Rows are taken from four places in turn, as sorted ones would queue for the same bin.
  const Index quarter = ceil_div(n, 4);
  for (Index first = 0; first < quarter; ++first) {
    for (Index i = first; i < n; i += quarter) {
      const double place = (x[i] - origin) * per_size, weight = weights ? weights[i] : 1;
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
