// A multi-layer perceptron: its shape, its losses and the problem of fitting it.
#pragma once

#include <cstdint>
#include <vector>

#include "infra/common.hpp"

namespace itl::zedm {

enum class Activation { relu, tanh, logistic, identity };
enum class LossKind { zedm, squared_error, cross_entropy };

// Two classes share one score z; more have one each. Cross-entropy takes softmax(2 z), or
// logistic(2 z) of one score. The other two losses compare outputs y with targets of ±1.
struct Loss {
  LossKind kind;
  double bandwidth;
  // y = 2 softmax(2 z) - 1 instead of tanh z. For two classes they are the same.
  bool softmax;
  // Fahlman's cure for saturated outputs: this share of the error passes back as if dy/dz were 1.
  // At zero the gradient is exact.
  double least_slope;
};

// The parameters are one flat array that holds, layer by layer, a row of weights for each unit
// and then the units' biases.
struct Network {
  std::vector<Index> sizes;  // The inputs, each hidden layer, the outputs.
  Activation activation;

  Index layers() const { return length(sizes) - 1; }
  Index inputs() const { return sizes.front(); }
  Index outputs() const { return sizes.back(); }
  Index layer_parameters(Index layer) const { return (sizes[layer] + 1) * sizes[layer + 1]; }
  Index parameters() const {
    Index count = 0;
    for (Index layer = 0; layer < layers(); ++layer) count += layer_parameters(layer);
    return count;
  }

  // The network without its first weights. It has no inputs, and is given their products instead.
  Network after_products() const {
    Network rest = *this;
    rest.sizes[0] = 0;
    return rest;
  }
  Index first_weights() const { return sizes[0] * sizes[1]; }
  // The values that a pass through the network starts from.
  Index entry_width() const { return sizes[0] > 0 ? sizes[0] : sizes[1]; }
};

// Compressed rows: row i's cells are at starts[i] up to starts[i + 1].
struct SparseRows {
  Index rows = 0;
  const std::int64_t* starts = nullptr;
  const std::int64_t* columns = nullptr;
  const double* values = nullptr;

  Index cells() const { return starts ? starts[rows] : 0; }
};

// Minimise the weighted mean of the loss, plus penalty / 2 times the squared weights (not biases).
struct Problem {
  Network network;
  Loss loss;
  double penalty;
  MatrixView inputs;  // Finite, with contiguous rows. It has no columns where `sparse` has rows.
  SparseRows sparse;
  const std::int64_t* labels;
  const double* weights;  // Rows of weight zero are left out.
};

}  // namespace itl::zedm
