// A trained network's outputs.
#pragma once

#include "infra/parallel.hpp"
#include "zedm/mlp/network.hpp"
#include "zedm/mlp/scaling.hpp"

namespace itl::zedm {

// Rows to predict, as float or double: converting them beforehand would cost as much as a layer.
template <class Real>
struct Queries {
  const Real* data;
  Index rows;
  Index row_stride;
  Index col_stride;
};

// Writes the last layer's sums for each query to a row of `scores`. False if an input is not
// finite. A tile or more of wide float queries meets the first layer in that precision.
template <class Real>
bool predict(const Network& network, const double* parameters, const Queries<Real>& queries,
             const Scaling& scaling, double* scores, Context& context);

// The same for scaled sparse rows, and parameters laid out as in sparse_layer.hpp.
void predict(const Network& network, const double* parameters, const SparseRows& queries,
             double* scores, Context& context);

}  // namespace itl::zedm
