#include "zedm/mlp/objective.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "infra/simd.hpp"

namespace itl::zedm {
namespace {

using simd::kLanes;
using simd::Vec;

// A batch is cut into parts by its size alone. Each has a gradient of its own to clear and to add
// up, which must stay small beside its work.
constexpr Index kMostParts = 32;
constexpr Index kLeastPartRows = 96;
constexpr double kLeastPartCycles = 1e5;
constexpr double kHeavyRow = 2.718;  // In mean weights; no ratio of small counts sits on it.

}  // namespace

Objective::Objective(const Problem& problem, Index batch_rows, Context& context)
    : problem_(problem),
      context_(context),
      row_cycles_(row_cycles(problem.network)),
      padded_size_(padded_size(problem.network)) {
  list_rows(batch_rows);
  batch_rows = std::min(batch_rows, length(rows_));
  const Index parts = parts_for(batch_rows);
  for (int worker = context.workers(parts, row_cycles_ * batch_rows); worker > 0; --worker) {
    workers_.push_back({Tile(problem.inputs.cols), Propagator(problem.network)});
  }
  partial_gradients_.resize(parts * padded_size_);
  partial_losses_.resize(parts);
}

void Objective::list_rows(Index batch_rows) {
  weights_.assign(problem_.weights, problem_.weights + problem_.inputs.rows);
  const Index count =
      std::count_if(weights_.begin(), weights_.end(), [](double w) { return w > 0; });
  const double total = std::accumulate(weights_.begin(), weights_.end(), 0.0);
  if (count == 0 || !(total > 0)) throw std::invalid_argument("no row has a positive weight");
  const double heavy = count > batch_rows ? kHeavyRow * total / count : kInfinity;
  for (Index row = 0; row < length(weights_); ++row) {
    if (!(weights_[row] > 0)) continue;
    const Index copies = 1 + static_cast<Index>(weights_[row] / heavy);
    rows_.insert(rows_.end(), copies, row);
    weights_[row] /= copies;
  }
  mean_weight_ = total / length(rows_);
}

Index Objective::parts_for(Index count) const {
  const Index affordable =
      std::min(static_cast<Index>(row_cycles_ * count / kLeastPartCycles), count / kLeastPartRows);
  // A power of two divides evenly among the usual numbers of threads.
  Index parts = 1;
  while (2 * parts <= std::min(affordable, kMostParts)) parts *= 2;
  return parts;
}

void Objective::load(const Index* positions, const double* const* noise, Index count,
                     Tile& tile) const {
  const Index cols = problem_.inputs.cols;
  tile.rows = count;
  // Shuffled rows miss the cache; asking for all of them first lets the misses overlap.
  for (Index i = 0; i < count; ++i) {
    const double* row = problem_.inputs.data + positions[i] * problem_.inputs.row_stride;
    for (Index c = 0; c < cols; c += kMaxLanes) __builtin_prefetch(row + c);
  }
  for (Index i = 0; i < count; ++i) {
    const double* from = problem_.inputs.data + positions[i] * problem_.inputs.row_stride;
    double* to = tile.inputs.by_row().row(i);
    for (Index c = 0; c < cols; c += kLanes) {
      const Vec values = simd::load_first(from + c, cols - c);
      simd::store(to + c, noise ? values + simd::load_first(noise[i] + c, cols - c) : values);
    }
    tile.labels[i] = static_cast<double>(problem_.labels[positions[i]]);
    tile.weights[i] = weights_[positions[i]];
  }
  std::fill(tile.weights + count, tile.weights + kTileRows, 0.0);
  tile.inputs.update_by_unit(count);
}

double Objective::combine(const double* parameters, Index parts, double scale, double* gradient) {
  double* sums = partial_gradients_.data();
  for (Index part = 1; part < parts; ++part) {
    const double* other = sums + part * padded_size_;
    for (Index i = 0; i < padded_size_; ++i) sums[i] += other[i];
  }
  Vec squares{};
  const auto unpad = [&](Index count, double penalty) {
    Vec row_squares{};
    for (Index i = 0; i < count; i += kLanes) {
      const Vec weights = simd::load_first(parameters + i, count - i);
      row_squares += weights * weights;
      simd::store_first(gradient + i, scale * simd::load(sums + i) + penalty * weights, count - i);
    }
    squares += penalty * row_squares;
    parameters += count;
    gradient += count;
    sums += round_up(count, kMaxLanes);
  };
  const Network& network = problem_.network;
  for (Index layer = 0; layer < network.layers(); ++layer) {
    const Index units = network.sizes[layer + 1];
    for (Index unit = 0; unit < units; ++unit) unpad(network.sizes[layer], problem_.penalty);
    unpad(units, 0.0);
  }
  const double loss =
      std::accumulate(partial_losses_.begin(), partial_losses_.begin() + parts, 0.0);
  return scale * loss + 0.5 * simd::sum(squares);
}

}  // namespace itl::zedm
