// Stepwise selection of the kernels for a column's counts: each is added by its score test, and
// removed by its Wald test.
#pragma once

#include "density/column/kernels.hpp"

namespace itl::density {

struct Candidate {
  KernelFit fit;
  double criterion;  // The log likelihood, less a penalty for each kernel.
  Vector costs;      // Those penalties.
};

// Adds kernels where the counts ask for them until that stops paying, then takes away those that
// later ones made needless. Returns the best fit that it met of each size.
std::vector<Candidate> search_kernels(const Cells& cells, Context& context);

}  // namespace itl::density
