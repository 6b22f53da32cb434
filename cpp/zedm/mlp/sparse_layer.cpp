#include "zedm/mlp/sparse_layer.hpp"

#include <cmath>

#include "infra/simd.hpp"

namespace itl::zedm {
namespace {

using simd::kLanes;
using simd::Vec;

// Added to each input's squared gradients, or a rare input would move as far as a common one.
// On one-hot and TF-IDF tables, ten times as much learnt short texts too slowly.
constexpr double kPriorSquares = 0.1;
// Keeps the weights of a dead unit from decaying into subnormal numbers.
constexpr double kWeightFloor = 1e-30;

ITL_INLINE double noisy_cell(const SparseRows& inputs, Index row, Index at, const double* noise) {
  return noise ? inputs.values[at] * (1 + noise[at - inputs.starts[row]]) : inputs.values[at];
}

}  // namespace

void multiply_sparse_row(const SparseRows& inputs, Index row, const double* noise,
                         const double* weights, Index units, double* sums) {
  std::fill_n(sums, round_up(units, kLanes), 0.0);
  for (Index at = inputs.starts[row]; at < inputs.starts[row + 1]; ++at) {
    const double cell = noisy_cell(inputs, row, at, noise);
    const double* own = weights + inputs.columns[at] * units;
    for (Index u = 0; u < units; u += kLanes) {
      simd::store(sums + u, simd::load(sums + u) + cell * simd::load_first(own + u, units - u));
    }
  }
}

SparseLayer::SparseLayer(const Problem& problem, const std::vector<Index>& rows, double rate,
                         double* state)
    : inputs_(problem.sparse),
      units_(problem.network.sizes[1]),
      rate_(rate),
      penalty_(problem.penalty),
      average_(state),
      iterate_(state + problem.network.parameters()),
      squares_(state + 3 * problem.network.parameters()),
      cell_penalties_(problem.network.inputs()) {
  for (Index row : rows) {
    for (Index at = inputs_.starts[row]; at < inputs_.starts[row + 1]; ++at) {
      ++cell_penalties_[inputs_.columns[at]];
    }
  }
  for (double& cells : cell_penalties_) cells = penalty_ * length(rows) / std::max(cells, 1.0);
}

void SparseLayer::step(Index row, const double* noise, const double* deltas, double scale) {
  const Index units = units_;
  Vec norm{};
  for (Index u = 0; u < units; u += kLanes) {
    const Vec delta = scale * simd::load_first(deltas + u, units - u);
    norm += delta * delta;
  }
  const double mean_square = simd::sum(norm) / units;
  for (Index at = inputs_.starts[row]; at < inputs_.starts[row + 1]; ++at) {
    const Index input = inputs_.columns[at];
    const double cell = noisy_cell(inputs_, row, at, noise);
    const double squares = squares_[input] += cell * cell * mean_square;
    const double rate = rate_ / std::sqrt(squares + kPriorSquares);
    // Dividing by the penalty's step, unlike subtracting it, is stable at any strength.
    const double keep = 1 / (1 + rate * cell_penalties_[input]), pull = keep * rate * cell * scale;
    double* own = iterate_ + input * units;
    for (Index u = 0; u < units; u += kLanes) {
      const Vec kept = keep * simd::load_first(own + u, units - u) + kWeightFloor;
      simd::store_first(own + u, kept - pull * simd::load(deltas + u), units - u);
    }
  }
}

double SparseLayer::finish_epoch(double share) {
  const Index count = length(cell_penalties_) * units_;
  Vec squares{};
  for (Index i = 0; i < count; i += kLanes) {
    const Vec iterate = simd::load_first(iterate_ + i, count - i);
    const Vec average = simd::load_first(average_ + i, count - i);
    simd::store_first(average_ + i, average + share * (iterate - average), count - i);
    squares += iterate * iterate;
  }
  return 0.5 * penalty_ * simd::sum(squares);
}

}  // namespace itl::zedm
