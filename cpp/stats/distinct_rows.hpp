// Puts rows in a canonical order and finds the equal ones, so that a result depends neither on
// their order nor on whether a row is repeated or weighted.
#pragma once

#include <vector>

#include "infra/parallel.hpp"
#include "stats/counts.hpp"

namespace itl::stats {

struct SortedRows {
  std::vector<Index> order;   // Positions in the table.
  std::vector<Index> starts;  // Where in `order` each run of equal rows begins; then its length.

  Index distinct() const { return length(starts) - 1; }
  Index first_of(Index run) const { return order[starts[run]]; }
  std::vector<Index> firsts() const;
  // The total of `values` over a run, taken in the sorted order. Null values are all 1.
  double total(Index run, const double* values) const;
};

// Sorts finite rows by `lead`, then by each column in turn, then by weight. Rows are equal if their
// leads and columns are. Rows of weight 0 are left out. `lead` and `weights` may be null.
SortedRows sort_rows(const MatrixView& table, const double* lead, const double* weights,
                     Context& context);

struct MergedRows : SortedRows {
  Amounts amounts;  // Of each run. The counts are never empty.
};

// Sorts as `sort_rows` does, and adds up each run's weights, which are read as `amounts_of` says.
MergedRows merge_rows(const MatrixView& table, const double* lead, const double* weights,
                      Context& context);
// The same for rows whose weights have been read.
MergedRows merge_rows(const MatrixView& table, const Amounts& amounts, Context& context);

// Copies the first row of each run to a row-major array.
void gather_distinct(const MatrixView& table, const SortedRows& sorted, double* out,
                     Context& context);

}  // namespace itl::stats
