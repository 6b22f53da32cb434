#include "density/table/mixture.hpp"

#include <cmath>
#include <optional>
#include <utility>

#include "density/table/gap_filter.hpp"

namespace itl::density {
namespace {

using simd::kLanes, simd::Vec;

// Over kVectors vectors of rows, whose sums are independent and so overlap in the pipeline.
template <int kVectors>
ITL_INLINE void log_kernel(const KernelView<const double> kernel, const Layout& layout,
                           const Coded& rows, Index first, bool cut, double* out) {
  Vec sums[kVectors], insides[kVectors];
  for (int v = 0; v < kVectors; ++v)
    sums[v] = simd::broadcast(kernel.log_weight()), insides[v] = simd::broadcast(1);
  bool is_cut = false;
  for (Index a = 0; a < kernel.dims; ++a) {
    Vec means[kVectors];
    for (Vec& mean : means) mean = simd::broadcast(kernel.intercept(a));
    for (Index b = 0; b < a; ++b) {
      const double slope = kernel.slopes(a)[b], *before = rows.places.col(b) + first;
      for (int v = 0; v < kVectors; ++v) means[v] += slope * simd::load(before + v * kLanes);
    }
    const double deviation = kernel.deviation(a), inverse = 1 / deviation;
    const double low = layout.lows[a], high = layout.highs[a], slack = kFarthestMean * deviation;
    const Vec lowest = simd::broadcast(low - slack), highest = simd::broadcast(high + slack);
    Vec least = means[0], most = means[0];
    for (const Vec& mean : means) least = simd::min(least, mean), most = simd::max(most, mean);
    const bool cut_low = cut && simd::lanes_set(least < low + kNoCut * deviation);
    const bool cut_high = cut && simd::lanes_set(most > high - kNoCut * deviation);
    is_cut |= cut_low || cut_high;
    for (int v = 0; v < kVectors; ++v) {
      const simd::Mask smooth = simd::load(rows.smooth.col(a) + first + v * kLanes) > 0;
      Vec mean = means[v];
      if (cut_low || cut_high) {
        mean = simd::min(simd::max(mean, lowest), highest);
        Vec inside = simd::broadcast(1);
        if (cut_low) inside -= normal_above((mean - low) * inverse);
        if (cut_high) inside -= normal_above((high - mean) * inverse);
        insides[v] = smooth ? insides[v] * inside : insides[v];
      }
      const Vec z = (simd::load(rows.places.col(a) + first + v * kLanes) - mean) * inverse;
      sums[v] = smooth ? sums[v] + (kernel.log_height(a) - 0.5 * z * z) : sums[v];
    }
    if (!is_cut || ((a + 1) % kMostFactors && a + 1 < kernel.dims)) continue;
    for (int v = 0; v < kVectors; ++v)
      sums[v] -= simd::log(std::exchange(insides[v], simd::broadcast(1)));
  }
  for (int v = 0; v < kVectors; ++v) simd::store(out + v * kLanes, sums[v]);
}

}  // namespace

void log_kernels(const Mixture& mixture, const Layout& layout, const Coded& rows, Index first,
                 bool cut, double* out) {
  const Index count = std::min(kTileRows, rows.rows() - first);
  const auto for_kernels = [&](Index i, auto write) {
    for (Index k = 0; k < mixture.size(); ++k) write(mixture[k], out + k * kTileRows + i);
  };
  std::optional<GapFilter> filter;
  for (Index i = 0; i < count; i += kLanes) {
    if (i + 4 * kLanes <= count && !rows.has_gaps(first + i, 4 * kLanes)) {
      for_kernels(i, [&](auto kernel, double* to) {
        log_kernel<4>(kernel, layout, rows, first + i, cut, to);
      });
      i += 3 * kLanes;
    } else if (!rows.has_gaps(first + i, kLanes)) {
      for_kernels(i, [&](auto kernel, double* to) {
        log_kernel<1>(kernel, layout, rows, first + i, cut, to);
      });
    } else {
      if (!filter) filter.emplace(layout, cut);
      filter->load(rows, first + i);
      for_kernels(i, [&](auto kernel, double* to) { simd::store(to, filter->log_kernel(kernel)); });
    }
  }
  for_kernels(0, [&](auto kernel, double* to) {
    for (const auto& codes : rows.codes) {
      for (Index i = 0; i < count; ++i) to[i] += kernel.log_chance(codes[first + i]);
    }
  });
}

void normalise_tile(Index kernels, Index rows, double* tile, double* log_densities) {
  for (Index i = 0; i < rows; i += kLanes) {
    const auto at = [&](Index k) { return tile + k * kTileRows + i; };
    Vec top = simd::load(at(0)), sum{};
    for (Index k = 1; k < kernels; ++k) top = simd::max(top, simd::load(at(k)));
    for (Index k = 0; k < kernels; ++k) {
      const Vec share = simd::exp(simd::load(at(k)) - top);
      simd::store(at(k), share), sum += share;
    }
    const Vec inverse = 1.0 / sum;
    for (Index k = 0; k < kernels; ++k) simd::store(at(k), simd::load(at(k)) * inverse);
    simd::store_first(log_densities + i, top + simd::log(sum), rows - i);
  }
}

Buffer<double> log_mixture(const Mixture& mixture, const Layout& layout, const Coded& rows,
                           Context& context) {
  Buffer<double> logs(rows.rows()), tile(mixture.size() * kTileRows);
  for (Index first = 0; first < rows.rows(); first += kTileRows) {
    context.checkpoint();
    log_kernels(mixture, layout, rows, first, true, tile.data());
    normalise_tile(mixture.size(), std::min(kTileRows, rows.rows() - first), tile.data(),
                   &logs[first]);
  }
  return logs;
}

}  // namespace itl::density
