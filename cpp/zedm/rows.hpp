// Puts training rows in a canonical form, so that a fit depends neither on their order nor on
// whether a row is repeated or weighted.
#pragma once

#include <cstdint>
#include <vector>

#include "infra/common.hpp"
#include "infra/parallel.hpp"

namespace itl::zedm {

struct SortedRows {
  std::vector<Index> order;   // Positions, by label, then by each column in turn, then by weight.
  std::vector<Index> starts;  // Where in `order` each run of equal labelled rows begins.
};

// The inputs are finite. Rows of weight zero are left out.
SortedRows sort_rows(const MatrixView& inputs, const std::int64_t* labels, const double* weights,
                     Context& context);

// Copies the first row of each run to a row-major table.
void gather_distinct(const MatrixView& inputs, const SortedRows& sorted, double* table,
                     Context& context);

}  // namespace itl::zedm
