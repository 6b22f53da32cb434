// Fits a given number of kernels to a table's rows, by expectation-maximisation. Missing numbers
// are drawn afresh in each round, which makes it the stochastic kind.
#pragma once

#include "density/table/mixture.hpp"

namespace itl::density {

struct Sample {
  Coded coded;    // In no particular order, so that any part of it is a fair one.
  Vector counts;  // They add up to the effective number of rows.
};

// What is known of the whole table, and towards which each kernel is drawn.
struct Prior {
  Vector chances;    // Of each code.
  Vector code_rows;  // Prior counts of each code, more of them the rarer it is.
};

// Starts from kernels on the sample's first rows. Kernels that lose their rows are dropped.
Mixture fit_kernels(Index kernels, const Layout& layout, const Sample& sample, const Prior& prior,
                    Context& context);

}  // namespace itl::density
