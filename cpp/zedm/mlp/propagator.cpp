#include "zedm/mlp/propagator.hpp"

#include <algorithm>
#include <utility>

#include "zedm/mlp/activation.hpp"

namespace itl::zedm {
namespace {

using simd::kLanes;
using simd::Vec;

// Calls use(function, chain), where chain(output, delta) is delta times the function's slope.
template <class Use>
void with_activation(Activation activation, Use use) {
  switch (activation) {
    case Activation::relu:
      return use([](Vec x) { return simd::max(Vec{}, x); },
                 [](Vec y, Vec delta) { return y > 0.0 ? delta : Vec{}; });
    case Activation::tanh:
      return use([](Vec x) { return tanh(x); },
                 [](Vec y, Vec delta) { return delta * (1.0 - y * y); });
    case Activation::logistic:
      return use([](Vec x) { return logistic(x); },
                 [](Vec y, Vec delta) { return delta * (y - y * y); });
    case Activation::identity:
      return;
  }
}

// Calls visit(offset) for each vector of a panel laid out by unit.
template <class Visit>
ITL_INLINE void for_each_vector(Index units, Index rows, Visit visit) {
  if (rows > kTileRows - kLanes) {
#pragma GCC unroll 4
    for (Index at = 0; at < units * kTileRows; at += kLanes) visit(at);
    return;
  }
  for (Index row = 0; row < rows; row += kLanes) {
    for (Index unit = 0; unit < units; ++unit) visit(unit * kTileRows + row);
  }
}

void add_row_sums(Panel deltas, Index units, Index rows, double* sums) {
  for (Index unit = 0; unit < units; ++unit) {
    Vec sum = simd::load(deltas.row(unit));
    for (Index row = kLanes; row < rows; row += kLanes) sum += simd::load(deltas.row(unit) + row);
    sums[unit] += simd::sum(sum);
  }
}

}  // namespace

Index padded_size(const Network& network, Index layer) {
  const Index units = network.sizes[layer + 1];
  return units * round_up(network.sizes[layer], kMaxLanes) + round_up(units, kMaxLanes);
}

Index padded_size(const Network& network) {
  Index size = 0;
  for (Index layer = 0; layer < network.layers(); ++layer) size += padded_size(network, layer);
  return size;
}

Propagator::Propagator(const Network& network)
    : network_(network),
      layers_(network.sizes.begin() + 1, network.sizes.end()),
      deltas_(2 * kTileRows * *std::max_element(network.sizes.begin() + 1, network.sizes.end()),
              0.0) {}

Panel Propagator::forward(const double* parameters, Panel inputs, Index rows) {
  for (Index layer = 0;; ++layer) {
    const Index below = network_.sizes[layer], units = network_.sizes[layer + 1];
    const Panel sums = layers_[layer].by_unit();
    if (below > 0) {
      multiply_forward(parameters, units, below, inputs.data, rows, sums.data);
    } else {
      for_each_vector(units, rows, [=](Index at) {
        simd::store(sums.data + at, simd::load(inputs.data + at) + parameters[at / kTileRows]);
      });
    }
    if (layer + 1 == network_.layers()) return sums;
    with_activation(network_.activation, [=](auto function, auto) {
      for_each_vector(units, rows, [=](Index at) {
        simd::store(sums.data + at, function(simd::load(sums.data + at)));
      });
    });
    parameters += network_.layer_parameters(layer);
    inputs = sums;
  }
}

double Propagator::add_gradient(const double* parameters, const Loss& loss, Tile& tile,
                                double* padded_gradient) {
  const Index rows = tile.rows;
  Panel deltas = forward(parameters, tile.inputs.by_unit(), rows);
  const double value = differentiate(loss, tile, network_.outputs(), deltas);
  parameters += network_.parameters();
  padded_gradient += padded_size(network_);
  for (Index layer = network_.layers() - 1;; --layer) {
    const Index below = network_.sizes[layer], units = network_.sizes[layer + 1];
    parameters -= network_.layer_parameters(layer);
    padded_gradient -= padded_size(network_, layer);
    Units& inputs = layer > 0 ? layers_[layer - 1] : tile.inputs;
    if (layer > 0) inputs.update_by_row(rows);
    const Panel gradient{padded_gradient, round_up(below, kMaxLanes)};
    if (below > 0) {
      add_weight_gradient(deltas.data, units, below, inputs.by_row().data, rows, gradient.data);
    } else {
      std::copy_n(deltas.data, units * kTileRows, inputs.by_unit().data);
      inputs.update_by_row(rows);
    }
    add_row_sums(deltas, units, rows, gradient.row(units));
    if (layer == 0) return value;

    const Panel earlier{deltas_.data() + layer % 2 * length(deltas_) / 2, kTileRows};
    multiply_backward(parameters, units, below, deltas.data, rows, earlier.data);
    with_activation(network_.activation, [=, outputs = inputs.by_unit().data](auto, auto chain) {
      for_each_vector(below, rows, [=](Index at) {
        simd::store(earlier.data + at,
                    chain(simd::load(outputs + at), simd::load(earlier.data + at)));
      });
    });
    deltas = earlier;
  }
}

}  // namespace itl::zedm
