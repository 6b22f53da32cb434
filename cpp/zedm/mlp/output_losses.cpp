#include "zedm/mlp/activation.hpp"
#include "zedm/mlp/propagator.hpp"
#include "zedm/term.hpp"

namespace itl::zedm {
namespace {

using simd::kLanes;
using simd::Vec;

// One vector of a tile's rows. Each loss below overwrites their scores with `weights` times its
// gradient, and returns its value for each row.
struct Rows {
  Vec labels;
  Vec weights;
  Index outputs;
  double* scores;

  Vec get(Index k) const { return simd::load(scores + k * kTileRows); }
  void set(Index k, Vec value) const { simd::store(scores + k * kTileRows, value); }
  Vec target(Index k) const {
    return labels == (outputs == 1 ? 1.0 : k) ? simd::broadcast(1) : simd::broadcast(-1);
  }
};

ITL_INLINE Term term_of(const Loss& loss, Vec squared_norm) {
  if (loss.kind == LossKind::zedm) return zedm_term(squared_norm, loss.bandwidth * loss.bandwidth);
  return {0.5 * squared_norm, simd::broadcast(1)};
}

ITL_INLINE Vec loss_of_tanh_errors(const Loss& loss, const Rows rows) {
  Vec squared_norm{};
  for (Index k = 0; k < rows.outputs; ++k) {
    const Vec output = tanh(rows.get(k)), excess = output - rows.target(k);
    squared_norm += excess * excess;
    rows.set(k, excess * (1.0 - (1 - loss.least_slope) * output * output));
  }
  const Term term = term_of(loss, squared_norm);
  for (Index k = 0; k < rows.outputs; ++k) rows.set(k, rows.get(k) * (rows.weights * term.kernel));
  return term.loss;
}

struct Odds {
  Vec total;
  Vec own_logarithm;
};

// Replaces the scores by numbers in proportion to softmax(2 z).
ITL_INLINE Odds take_odds(const Rows rows) {
  Vec highest = rows.get(0);
  for (Index k = 1; k < rows.outputs; ++k) highest = simd::max(highest, rows.get(k));
  Odds odds{};
  for (Index k = 0; k < rows.outputs; ++k) {
    const Vec logarithm = 2.0 * (rows.get(k) - highest);
    rows.set(k, simd::exp(logarithm));
    odds.total += rows.get(k);
    odds.own_logarithm = rows.labels == static_cast<double>(k) ? logarithm : odds.own_logarithm;
  }
  return odds;
}

ITL_INLINE Vec loss_of_softmax_errors(const Loss& loss, const Rows rows) {
  const Vec scale = 2.0 / take_odds(rows).total;
  Vec squared_norm{}, mean_excess{};
  for (Index k = 0; k < rows.outputs; ++k) {
    const Vec twice_p = scale * rows.get(k), excess = twice_p - 1.0 - rows.target(k);
    squared_norm += excess * excess;
    mean_excess += 0.5 * twice_p * excess;
  }
  const Term term = term_of(loss, squared_norm);
  for (Index k = 0; k < rows.outputs; ++k) {
    const Vec twice_p = scale * rows.get(k), excess = twice_p - 1.0 - rows.target(k);
    const Vec exact = 2.0 * twice_p * (excess - mean_excess);
    rows.set(k, rows.weights * term.kernel * (exact + loss.least_slope * (excess - exact)));
  }
  return term.loss;
}

ITL_INLINE Vec binary_cross_entropy(const Rows rows) {
  const Vec slope = -2.0 * rows.target(0), wrongness = slope * rows.get(0);
  rows.set(0, rows.weights * slope * logistic(wrongness));
  return simd::max(wrongness, Vec{}) + simd::log(1.0 + simd::exp(-simd::abs(wrongness)));
}

ITL_INLINE Vec cross_entropy(const Rows rows) {
  const Odds odds = take_odds(rows);
  const Vec scale = 2.0 / odds.total;
  for (Index k = 0; k < rows.outputs; ++k) {
    rows.set(k, rows.weights * (scale * rows.get(k) - 1.0 - rows.target(k)));
  }
  return simd::log(odds.total) - odds.own_logarithm;
}

}  // namespace

double differentiate(const Loss& loss, const Tile& tile, Index outputs, Panel scores) {
  Vec sum{};
  for (Index row = 0; row < tile.rows; row += kLanes) {
    const Rows rows{simd::load(tile.labels + row), simd::load(tile.weights + row), outputs,
                    scores.data + row};
    if (loss.kind == LossKind::cross_entropy) {
      sum += rows.weights * (outputs == 1 ? binary_cross_entropy(rows) : cross_entropy(rows));
    } else if (loss.softmax && outputs > 1) {
      sum += rows.weights * loss_of_softmax_errors(loss, rows);
    } else {
      sum += rows.weights * loss_of_tanh_errors(loss, rows);
    }
  }
  return simd::sum(sum);
}

}  // namespace itl::zedm
