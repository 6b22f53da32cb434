#include "engine/exact/inner_products.hpp"

#include "stats/scale.hpp"

namespace itl::engine {
namespace {

// The exponent's rounding error is a few times 1e-16 |y|², so this keeps kernel values to 5e-13.
constexpr double kLargestNorm = 600;
// A source this far out meets no near target; holding it there keeps the products finite.
constexpr double kFarOut = 1e100;

}  // namespace

InnerProducts::InnerProducts(const Columns& sources, const double* scales)
    : dims_(sources.cols()),
      centre_(stats::rough_centre(sources)),
      scales_(scales, scales + dims_),
      panels_(round_up(sources.rows(), kPanel) * (dims_ + 1), 0.0) {
  const simd::Vec far = simd::broadcast(kFarOut);
  for (Index j = 0; j < sources.rows(); j += simd::kLanes) {
    double* place = panels_.data() + j / kPanel * kPanel * (dims_ + 1) + j % kPanel;
    simd::Vec norm{};
    for (Index a = 0; a < dims_; ++a, place += kPanel) {
      const simd::Vec z = (simd::load(sources.col(a) + j) - centre_[a]) * scales_[a];
      const simd::Vec held = simd::min(simd::max(z, -far), far);
      simd::store(place, held);
      norm -= held * held;
    }
    simd::store(place, norm);
  }
}

bool InnerProducts::pack_targets(const Columns& targets, Index first, double* packed) const {
  double norms[kGroup] = {};
  for (Index a = 0; a < dims_; ++a) {
    for (int r = 0; r < kGroup; ++r) {
      const double z = (targets(first + r, a) - centre_[a]) * scales_[a];
      packed[a * kGroup + r] = 2 * z;
      norms[r] += z * z;
    }
  }
  std::copy_n(norms, kGroup, packed + dims_ * kGroup);
  return *std::max_element(norms, norms + kGroup) <= kLargestNorm;
}

void InnerProducts::compute(const double* packed, Index begin, Index end, PairLoop& loop) const {
  constexpr int kVectors = kPanel / simd::kLanes;
  const Index dims = dims_;
  double* out = loop.kernel(0);
  for (Index j = begin; j < end; j += kPanel, out += kPanel) {
    const double* panel = panels_.data() + j * (dims + 1);
    simd::Vec exponent[kGroup][kVectors];
    for (int w = 0; w < kVectors; ++w) {
      const simd::Vec norm = simd::load(panel + dims * kPanel + w * simd::kLanes);
      for (int r = 0; r < kGroup; ++r) exponent[r][w] = norm - packed[dims * kGroup + r];
    }
    Index a = 0;
    do {
      for (int w = 0; w < kVectors; ++w) {
        const simd::Vec source = simd::load(panel + a * kPanel + w * simd::kLanes);
        for (int r = 0; r < kGroup; ++r) exponent[r][w] += packed[a * kGroup + r] * source;
      }
    } while (++a < dims);
#pragma GCC unroll 16
    for (int k = 0; k < kGroup * kVectors; ++k) {
      const int r = k / kVectors, w = k % kVectors;
      simd::store(out + r * kTile + w * simd::kLanes, simd::exp2(exponent[r][w]));
    }
  }
}

}  // namespace itl::engine
