// Finds the sums of kernels that a column's counts support, from one kernel upwards.
#pragma once

#include "density/column/kernels.hpp"

namespace itl::density {

struct Candidate {
  KernelFit fit;
  double merit;  // The log likelihood, less what the kernels would have gained from noise.
  Vector costs;  // That, for each kernel.
};

// Adds kernels where the counts ask for them until that stops paying, then takes away those that
// later ones made needless. Returns the best fit that it met of each size.
std::vector<Candidate> search_kernels(const Cells& cells, Context& context);

}  // namespace itl::density
