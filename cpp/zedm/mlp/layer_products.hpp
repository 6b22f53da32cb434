// The three matrix products of a layer. They are so small that a general routine spends most of
// its time packing them, so these kernels read their operands in place.
#pragma once

#include "infra/common.hpp"

namespace itl::zedm {

// Values "by unit" hold one run of this many rows for each unit.
inline constexpr Index kTileRows = 32;

// A row-major matrix whose rows are padded to whole vectors.
struct Panel {
  double* data;
  Index stride;

  double* row(Index r) const { return data + r * stride; }
};

// A layer's parameters are a row of `below` weights for each of its units, then their biases.
// The operands of the first two products are by unit; `rows` is rounded up to whole vectors.

// sums = weights inputs + biases, in float or double
template <class Real>
void multiply_forward(const Real* parameters, Index units, Index below, const Real* inputs,
                      Index rows, Real* sums);

// earlier = weightsᵀ deltas
void multiply_backward(const double* parameters, Index units, Index below, const double* deltas,
                       Index rows, double* earlier);

// gradient += deltas inputs. The deltas are by unit. The rows of the other two hold `below`
// values, padded to a multiple of kMaxLanes.
void add_weight_gradient(const double* deltas, Index units, Index below, const double* inputs,
                         Index rows, double* gradient);

// to = fromᵀ, where `from` is rows by cols. Both sizes are rounded up to whole vectors.
void transpose(Panel from, Index rows, Index cols, Panel to);

}  // namespace itl::zedm
