// A few rows at a time pass through the whole network, so that nothing leaves the cache.
#pragma once

#include <vector>

#include "infra/buffer.hpp"
#include "zedm/mlp/layer_products.hpp"
#include "zedm/mlp/network.hpp"

namespace itl::zedm {

// The values of one layer's units for a tile of rows. With a vector's lanes along the rows, a
// layer of two units runs as efficiently as a wide one; the weights' gradient needs the transpose.
class Units {
 public:
  explicit Units(Index count)
      : count_(count), padded_(round_up(count, kMaxLanes)), data_(2 * padded_ * kTileRows, 0.0) {}

  Panel by_unit() { return {data_.data(), kTileRows}; }
  Panel by_row() { return {data_.data() + padded_ * kTileRows, padded_}; }
  void update_by_unit(Index rows) { transpose(by_row(), rows, count_, by_unit()); }
  void update_by_row(Index rows) { transpose(by_unit(), count_, rows, by_row()); }

 private:
  Index count_;
  Index padded_;
  Buffer<double> data_;
};

// Training rows. Beyond `rows`, the inputs are finite and the weights are zero.
struct Tile {
  explicit Tile(Index columns) : inputs(columns) {}

  Units inputs;
  Index rows = 0;
  double labels[kTileRows] = {};
  double weights[kTileRows] = {};
};

// Replaces the last layer's sums by the gradient of the tile's weighted loss, and returns that
// loss.
double differentiate(const Loss& loss, const Tile& tile, Index outputs, Panel scores);

// One thread's scratch space for forward and backward passes.
class Propagator {
 public:
  explicit Propagator(const Network& network);

  // Returns the last layer's sums, by unit.
  Panel forward(const double* parameters, Panel inputs, Index rows);

  // Returns the tile's weighted loss, and adds its gradient to `padded_gradient`. That is laid out
  // as the parameters are, but with each row of weights, and the biases, padded to whole vectors.
  // Where the tile holds the first layer's products, their gradient replaces them.
  double add_gradient(const double* parameters, const Loss& loss, Tile& tile,
                      double* padded_gradient);

 private:
  const Network& network_;
  std::vector<Units> layers_;
  Buffer<double> deltas_;
};

Index padded_size(const Network& network, Index layer);
Index padded_size(const Network& network);

}  // namespace itl::zedm
