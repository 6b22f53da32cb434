// Matrix products for the layers of a network. They are so small that a general routine spends
// most of its time packing them, so these kernels read their operands in place.
#pragma once

#include "infra/common.hpp"

namespace itl::zedm {

// A row-major matrix whose rows are padded to whole vectors.
struct Panel {
  double* data;
  Index stride;

  double* row(Index r) const { return data + r * stride; }
};

// c = a b, plus offsets[r] in each row r unless `offsets` is null. b and c have `cols` columns.
void multiply(const MatrixView& a, Panel b, Index cols, const double* offsets, Panel c);

// c += a b
void multiply_add(const MatrixView& a, Panel b, Index cols, Panel c);

// to = fromᵀ, where `from` is rows by cols. Both sizes are rounded up to whole vectors.
void transpose(Panel from, Index rows, Index cols, Panel to);

}  // namespace itl::zedm
