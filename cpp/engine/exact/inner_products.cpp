#include "engine/exact/inner_products.hpp"

#include <cmath>

#include "infra/simd_single.hpp"
#include "stats/scale.hpp"

namespace itl::engine {
namespace {

constexpr Index kPanel = InnerProducts::kPanel;
constexpr int kVectors = InnerProducts::kVectors;

// The exponent's rounding error is a few times 1e-16 |y|², so this keeps kernel values to 5e-13.
constexpr double kLargestNorm = 600;
// A point this far out meets no near one; holding it there keeps products finite, also in float32.
constexpr double kFarOut = 1e12;
// Single precision sums this many axes apart from the rest, so rounding grows slowly with them.
constexpr Index kAxesPerSum = 32;

// The largest |y| + |x| at which single precision keeps a kernel value within `rtol`, at worst.
// With that sum R, the products' magnitudes add up to at most R² / 2, and no exponent exceeds R².
// The inputs, the norms and their difference cost 3 more roundings of R².
double single_reach(Index dims, double rtol) {
  const double roundings = 0.5 * std::min(dims, kAxesPerSum) + ceil_div(dims, kAxesPerSum) + 3;
  const double error = std::log1p(rtol) - 1.1 * simd::kSingleExp2Error;
  const double squared = error / (kLn2 * roundings * 0x1p-24);
  return std::sqrt(std::clamp(squared, 0.0, -simd::kLowestSingleExponent - 1));
}

// The kernel values of a group and kVectors vectors of sources, which start with `panel`.
template <class Scalar>
ITL_INLINE void compute_tile(const Scalar* group, const Scalar* panel, Index dims, double* out) {
  using Vec = decltype(simd::load(panel));
  constexpr Index kWide = sizeof(Vec) / sizeof(Scalar);
  const auto sources = [=](Index a, int w) {
    return simd::load(panel + (w * kWide / kPanel * (dims + 1) + a) * kPanel + w * kWide % kPanel);
  };
  const auto add_products = [=](Vec(&to)[kGroup][kVectors], Index a, Index end)
                                __attribute__((always_inline)) {
                                  do {
                                    for (int w = 0; w < kVectors; ++w) {
                                      const Vec source = sources(a, w);
                                      for (int r = 0; r < kGroup; ++r)
                                        to[r][w] += group[a * kGroup + r] * source;
                                    }
                                  } while (++a < end);
                                };
  const auto for_each_vector = [](auto body) __attribute__((always_inline)) {
#pragma GCC unroll 16
    for (int k = 0; k < kGroup * kVectors; ++k) body(k / kVectors, k % kVectors);
  };
  const auto norms = [=](int r, int w) { return sources(dims, w) - group[dims * kGroup + r]; };

  Vec exponent[kGroup][kVectors] = {};
  if constexpr (std::is_same_v<Scalar, double>) {
    for_each_vector([&](int r, int w) { exponent[r][w] = norms(r, w); });
    add_products(exponent, 0, dims);
  } else {
    add_products(exponent, 0, std::min(dims, kAxesPerSum));
    for (Index a = kAxesPerSum; a < dims; a += kAxesPerSum) {
      Vec part[kGroup][kVectors] = {};
      add_products(part, a, std::min(dims, a + kAxesPerSum));
      for_each_vector([&](int r, int w) { exponent[r][w] += part[r][w]; });
    }
    for_each_vector([&](int r, int w) { exponent[r][w] += norms(r, w); });
  }
  for_each_vector(
      [&](int r, int w) { simd::store_exp2(out + r * kTile + w * kWide, exponent[r][w]); });
}

}  // namespace

InnerProducts::InnerProducts(const Columns& sources, const double* scales, double rtol)
    : dims_(sources.cols()),
      centre_(stats::rough_centre(sources)),
      scales_(scales, scales + dims_),
      panels_(round_up(sources.rows(), kPanel) * (dims_ + 1), 0.0) {
  const simd::Vec far = simd::broadcast(kFarOut);
  const double reach = single_reach(dims_, rtol);
  std::vector<double> largest(reach > 0 ? ceil_div(sources.rows(), kPanel) + 1 : 0);
  for (Index j = 0; j < sources.rows(); j += simd::kLanes) {
    double* place = panels_.data() + j / kPanel * kPanel * (dims_ + 1) + j % kPanel;
    simd::Vec norm{};
    for (Index a = 0; a < dims_; ++a, place += kPanel) {
      const simd::Vec z = (simd::load(sources.col(a) + j) - centre_[a]) * scales_[a];
      const simd::Vec held = simd::min(simd::max(z, -far), far);
      simd::store(place, held);
      norm += held * held;
    }
    simd::store(place, -norm);
    if (reach == 0) continue;
    norm = simd::first_lanes(sources.rows() - j) ? norm : simd::Vec{};
    largest[j / kPanel] = std::max(largest[j / kPanel], simd::largest(norm));
  }
  for (Index p = 0; p + 1 < length(largest); ++p) {
    allowed_.push_back(reach - std::sqrt(std::max(largest[p], largest[p + 1])));
  }
  if (std::none_of(allowed_.begin(), allowed_.end(), [](double room) { return room > 0; })) return;
  singles_.reserve(panels_.size() + kPanel * (dims_ + 1));
  singles_.assign(panels_.begin(), panels_.end());
  singles_.insert(singles_.end(), kPanel * (dims_ + 1), 0.0f);
}

void InnerProducts::pack(const Columns& targets, Index first, Group& group) const {
  group.doubles.resize((dims_ + 1) * kGroup);
  double* __restrict packed = group.doubles.data();
  double norms[kGroup] = {};
  for (Index a = 0; a < dims_; ++a) {
    for (int r = 0; r < kGroup; ++r) {
      const double z = (targets(first + r, a) - centre_[a]) * scales_[a];
      packed[a * kGroup + r] = 2 * z;
      norms[r] += z * z;
    }
  }
  std::copy_n(norms, kGroup, packed + dims_ * kGroup);
  group.radius = std::sqrt(*std::max_element(norms, norms + kGroup));
  if (serves(group) && !singles_.empty())
    group.singles.assign(packed, packed + (dims_ + 1) * kGroup);
}

bool InnerProducts::serves(const Group& group) {
  return group.radius * group.radius <= kLargestNorm;
}

void InnerProducts::compute(const Group& group, Index begin, Index end, PairLoop& loop) const {
  const Index dims = dims_;
  double* const out = loop.kernel(0);
  const double* allowed = singles_.empty() ? nullptr : allowed_.data();
  for (Index j = 0; begin + j < end; j += kPanel) {
    const Index at = (begin + j) * (dims + 1);
    if (allowed && j + 2 * kPanel <= kTile && group.radius < allowed[(begin + j) / kPanel]) {
      compute_tile(group.singles.data(), singles_.data() + at, dims, out + j);
      j += kPanel;
    } else {
      compute_tile(group.doubles.data(), panels_.data() + at, dims, out + j);
    }
  }
}

}  // namespace itl::engine
