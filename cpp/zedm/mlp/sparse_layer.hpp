// The first layer's weights on sparse inputs, at a cost in proportion to the stored cells.
//
// They lie by input, not by unit, so that a cell reads one run of memory. What follows them in the
// parameters is Network::after_products().
#pragma once

#include <vector>

#include "zedm/mlp/propagator.hpp"

namespace itl::zedm {

// Writes a row's products with the weights to `sums`, which is padded to whole vectors. If `noise`
// is not null, the row's k-th cell is first multiplied by 1 + noise[k].
void multiply_sparse_row(const SparseRows& inputs, Index row, const double* noise,
                         const double* weights, Index units, double* sums);

// Trains those weights by Adagrad, a cell at a time and with one step size for each input. Adam
// would have to visit every weight in every batch. Each of an input's cells bears an equal part of
// its penalty, so an epoch applies all of it.
class SparseLayer {
 public:
  // An epoch visits `rows`. `state` is as in Training: the weights' average and iterate are in its
  // first two arrays, and the last one begins with each input's sum of squared gradients.
  SparseLayer(const Problem& problem, const std::vector<Index>& rows, double rate, double* state);

  void multiply(Index row, const double* noise, double* sums) const {
    multiply_sparse_row(inputs_, row, noise, iterate_, units_, sums);
  }

  // `scale` times `deltas` is the gradient of the row's loss with respect to those sums.
  void step(Index row, const double* noise, const double* deltas, double scale);

  // Moves the average this share of the way to the iterate, and returns the iterate's penalty.
  double finish_epoch(double share);

 private:
  const SparseRows& inputs_;
  Index units_;
  double rate_;
  double penalty_;
  double* average_;
  double* iterate_;
  double* squares_;
  std::vector<double> cell_penalties_;
};

}  // namespace itl::zedm
