#include "density/column/correction.hpp"

#include <cmath>

#include "density/tuning.hpp"
#include "infra/simd.hpp"

namespace itl::density {
namespace {

using simd::kLanes, simd::Vec;

constexpr Index kGrid = 256;  // Even steps along the axis on which the kernel has one width.
constexpr double kKernelReach = 3.7;

struct Smoothed {
  double ratios[kGrid], own_shares[kGrid];
  double gain;  // In leave-one-out log likelihood.
};

// Both arrays have kGrid zeros on either side.
Smoothed smoothed(const double* counts, const double* expected, double width) {
  const Index reach = std::min<Index>(kKernelReach * width, kGrid - 1);
  Vector kernel(reach + 1);
  for (Index k = 0; k <= reach; ++k) kernel[k] = std::exp(-k * k / (2 * width * width));
  Smoothed result;
  Vec gain{};
  for (Index g = 0; g < kGrid; g += kLanes) {
    const Vec count = simd::load(counts + g), hoped = simd::load(expected + g);
    Vec above = count + kPriorRows, below = hoped + kPriorRows;
    for (Index k = 1; k <= reach; ++k) {
      above += kernel[k] * (simd::load(counts + g - k) + simd::load(counts + g + k));
      below += kernel[k] * (simd::load(expected + g - k) + simd::load(expected + g + k));
    }
    simd::store(result.ratios + g, above / below);
    simd::store(result.own_shares + g, 1.0 / above);
    gain += count * simd::log((above - 1.0) / below) - hoped * (above / below - 1.0);
  }
  result.gain = simd::sum(gain);
  return result;
}

}  // namespace

void correct(const Mesh& mesh, double narrowest, Heights& estimate) {
  Vector &heights = estimate.heights, places(heights.size(), 0.0);
  for (Index k = 1; k < length(places); ++k) {
    places[k] = places[k - 1] + std::sqrt(heights[k - 1] / 2 + heights[k] / 2) *
                                    (estimate.knots[k] - estimate.knots[k - 1]);
  }
  const double stretch = (kGrid - 1) / places.back();
  places = scaled(std::move(places), stretch);
  const auto straddled = [&](Index k) {
    const Index g = std::min<Index>(places[k], kGrid - 2);
    return std::pair(g, places[k] - g);
  };

  Vector padded_counts(3 * kGrid, 0.0), padded_expected = padded_counts;
  double *counts = &padded_counts[kGrid], *expected = &padded_expected[kGrid];
  for (Index cell = 0; cell < mesh.size(); ++cell) {
    const Index middle = kKnotsPerCell * cell + kKnotsPerCell / 2;
    const auto [g, share] = straddled(middle);
    const double count = mesh.trust[cell] * mesh.counts[cell];
    const double hoped = mesh.trust[cell] * heights[middle] * mesh.width(cell);
    counts[g] += (1 - share) * count, counts[g + 1] += share * count;
    expected[g] += (1 - share) * hoped, expected[g + 1] += share * hoped;
  }

  const double highest = *std::max_element(heights.begin(), heights.end());
  const double least =
      std::max({narrowest * std::sqrt(highest) * stretch, kFinestCorrection * kGrid,
                kCorrectionRows * kGrid / total(mesh.counts)});
  std::vector<Smoothed> ladder;
  double best = 0;
  for (double width = kWidestCorrection * kGrid; width >= least; width /= std::sqrt(2)) {
    ladder.push_back(smoothed(counts, expected, width));
    best = std::max(best, ladder.back().gain -= std::sqrt(kWidestCorrection * kGrid / width) - 1);
  }
  double sum = std::exp(-best);
  Vector ratios(kGrid, sum), own_shares(kGrid, 0.0);
  for (const Smoothed& rung : ladder) {
    const double weight = std::exp(rung.gain - best);
    sum += weight;
    for (Index g = 0; g < kGrid; ++g) {
      ratios[g] += weight * rung.ratios[g], own_shares[g] += weight * rung.own_shares[g];
    }
  }
  for (Index k = 0; k < length(heights); ++k) {
    const auto [g, share] = straddled(k);
    heights[k] *= ((1 - share) * ratios[g] + share * ratios[g + 1]) / sum;
    const double own = ((1 - share) * own_shares[g] + share * own_shares[g + 1]) / sum;
    estimate.own_shares[k] = std::max(estimate.own_shares[k], own);
  }
}

}  // namespace itl::density
