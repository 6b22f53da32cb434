#include "outliers/anchors.hpp"

#include <cmath>
#include <numeric>

#include "infra/simd.hpp"
#include "outliers/tuning.hpp"

namespace itl::outliers {
namespace {

using simd::kLanes, simd::Vec;

// Over the finite squares. Four share a logarithm.
double mean_log(const double* squares, Index count) {
  Vec sum{}, finite{};
  for (Index first = 0; first < count; first += 4 * kLanes) {
    Vec product = simd::broadcast(1);
    for (Index k = first; k < std::min(count, first + 4 * kLanes); k += kLanes) {
      const Vec square = simd::load(squares + k);
      product = square < kInfinity ? product * (square + kLeastDistance) : product;
      finite = square < kInfinity ? finite + 1.0 : finite;
    }
    sum += simd::log(product);
  }
  return simd::sum(sum) / simd::sum(finite);
}

}  // namespace

std::vector<Index> draw_anchors(const Sample& sample) {
  Vector reached(sample.size());
  std::partial_sum(sample.counts.begin(), sample.counts.end(), reached.begin());
  // One from each equal stretch of the sorted rows, which is steadier than independent draws.
  std::vector<Index> positions;
  Random random(1);
  for (Index k = 0; k < kAnchors; ++k) {
    const double mark = (k + random.uniform()) / kAnchors * reached.back();
    positions.push_back(std::lower_bound(reached.begin(), reached.end(), mark) - reached.begin());
  }
  random.shuffle(positions);
  return positions;
}

Anchors::Anchors(const Sample& sample, const std::vector<Scale>& scales,
                 const std::vector<Index>& positions)
    : codes_(kAnchors, length(scales)), level_terms_(kAnchors, length(scales), 0.0) {
  const MatrixView rows = sample.view();
  for (Index c = 0; c < rows.cols; ++c) {
    const Scale& scale = scales[c];
    const double freedom = std::max<Index>(length(scale.levels) - 1, 1);
    Vector& terms = slot_terms_.emplace_back();
    for (const double share : scale.shares) terms.push_back(1 / share / freedom);
    for (Index k = 0; k < kAnchors; ++k) {
      const double code = codes_(k, c) = scale.code(rows(positions[k], c));
      has_gaps_ |= std::isnan(code);
      if (!scale.has_levels()) continue;
      level_terms_(k, c) = std::isnan(code) ? code : terms[static_cast<Index>(code)];
    }
  }
  for (const Index position : positions) {
    positions_.push_back(sample.counts[position] > kOwnCopies ? std::nan("") : position);
  }
}

template <bool kWithGaps>
void Anchors::write_distances(const Columns& codes, Index row, double* squares) const {
  constexpr Index kVectors = 4;
  for (Index k = 0; k < kAnchors; k += kVectors * kLanes) {
    Vec sums[kVectors] = {}, shared[kVectors] = {};
    double present = 0;
    for (Index c = 0; c < codes.cols(); ++c) {
      const double code = codes(row, c);
      if (std::isnan(code)) continue;
      ++present;
      const Vector& terms = slot_terms_[c];
      for (Index v = 0; v < kVectors; ++v) {
        const Vec difference = simd::load(codes_.col(c) + k + v * kLanes) - code;
        Vec square = difference * difference;
        if (!terms.empty()) {
          const Vec theirs = simd::load(level_terms_.col(c) + k + v * kLanes);
          square = difference == 0 ? Vec{} : theirs + terms[static_cast<Index>(code)];
        }
        if constexpr (kWithGaps) {
          sums[v] = difference == difference ? sums[v] + square : sums[v];
          shared[v] = difference == difference ? shared[v] + 1.0 : shared[v];
        } else {
          sums[v] += square;
        }
      }
    }
    for (Index v = 0; v < kVectors; ++v) {
      simd::store(squares + k + v * kLanes,
                  kWithGaps ? sums[v] / shared[v] : sums[v] * (1 / present));
    }
  }
}

double Anchors::log_distance(const Columns& codes, Index row, Index own) const {
  double squares[kAnchors];
  if (has_gaps_) {
    write_distances<true>(codes, row, squares);
  } else {
    write_distances<false>(codes, row, squares);
  }
  for (Index k = 0; k < kAnchors; k += kLanes) {
    // The distance to a row that shares no column is NaN, and becomes infinite too.
    const Vec none = simd::broadcast(kInfinity);
    const simd::Mask is_own = simd::load(&positions_[k]) == static_cast<double>(own);
    simd::store(squares + k, is_own ? none : simd::min(simd::load(squares + k), none));
  }
  for (Index k = 0; k < kAnchors / 2; k += kLanes) {
    const Vec nearer = simd::min(simd::load(squares + k), simd::load(squares + k + kAnchors / 2));
    simd::store(squares + k, nearer);
  }
  return mean_log(squares, kAnchors / 2);
}

}  // namespace itl::outliers
