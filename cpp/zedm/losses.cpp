#include "zedm/activation.hpp"
#include "zedm/term.hpp"
#include "zedm/tile.hpp"

namespace itl::zedm {
namespace {

using simd::kLanes;
using simd::Vec;

// Each loss takes one vector of rows, whose outputs lie kTileRows apart in `scores`. It overwrites
// them with `weights` times its gradient, and returns its value for each row.

ITL_INLINE Vec loss_of_errors(const Loss& loss, Vec labels, Vec weights, Index outputs,
                              double* scores) {
  const Vec one = simd::broadcast(1);
  Vec squared_norm{};
  for (Index k = 0; k < outputs; ++k) {
    const Vec output = tanh(simd::load(scores + k * kTileRows));
    const Vec excess = output - (labels == (outputs == 1 ? 1.0 : k) ? one : -one);
    squared_norm += excess * excess;
    simd::store(scores + k * kTileRows, excess * (1.0 - output * output));
  }
  const Term term = loss.kind == LossKind::zedm
                        ? zedm_term(squared_norm, loss.bandwidth * loss.bandwidth)
                        : Term{0.5 * squared_norm, one};
  for (Index k = 0; k < outputs; ++k) {
    simd::store(scores + k * kTileRows,
                simd::load(scores + k * kTileRows) * (weights * term.kernel));
  }
  return term.loss;
}

ITL_INLINE Vec binary_cross_entropy(Vec labels, Vec weights, double* scores) {
  const Vec slope = 2.0 - 4.0 * labels;
  const Vec wrongness = slope * simd::load(scores);
  simd::store(scores, weights * slope * logistic(wrongness));
  return simd::max(wrongness, Vec{}) + simd::log(1.0 + simd::exp(-simd::abs(wrongness)));
}

ITL_INLINE Vec cross_entropy(Vec labels, Vec weights, Index outputs, double* scores) {
  Vec highest = simd::load(scores), own{}, total{};
  for (Index k = 1; k < outputs; ++k) {
    highest = simd::max(highest, simd::load(scores + k * kTileRows));
  }
  for (Index k = 0; k < outputs; ++k) {
    const Vec shifted = 2.0 * (simd::load(scores + k * kTileRows) - highest);
    const Vec odds = simd::exp(shifted);
    own = labels == static_cast<double>(k) ? shifted : own;
    total += odds;
    simd::store(scores + k * kTileRows, odds);
  }
  const Vec scale = 2.0 * weights / total;
  for (Index k = 0; k < outputs; ++k) {
    const Vec target = labels == static_cast<double>(k) ? 2.0 * weights : Vec{};
    simd::store(scores + k * kTileRows, simd::load(scores + k * kTileRows) * scale - target);
  }
  return simd::log(total) - own;
}

}  // namespace

double differentiate(const Loss& loss, const Tile& tile, Index outputs, Panel scores) {
  Vec sum{};
  for (Index row = 0; row < tile.rows; row += kLanes) {
    const Vec labels = simd::load(tile.labels + row), weights = simd::load(tile.weights + row);
    if (loss.kind != LossKind::cross_entropy) {
      sum += weights * loss_of_errors(loss, labels, weights, outputs, scores.data + row);
    } else if (outputs == 1) {
      sum += weights * binary_cross_entropy(labels, weights, scores.data + row);
    } else {
      sum += weights * cross_entropy(labels, weights, outputs, scores.data + row);
    }
  }
  return simd::sum(sum);
}

}  // namespace itl::zedm
