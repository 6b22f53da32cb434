// Turns rows with ties into distinct weighted rows on which the likelihood is sound.
//
// Rows tie by chance where they were rounded, and such twins are evidence like any neighbour.
// Otherwise they are copies, which must be left out together.
#pragma once

#include <vector>

#include "bandwidth/guards/tails.hpp"
#include "infra/parallel.hpp"
#include "stats/recording/recording.hpp"

namespace itl::bandwidth {

using stats::Lattice, stats::Tally;

struct ColumnFacts {
  std::vector<Lattice> lattices;
  std::vector<double> atoms;
  Bulk bulk;
  // Filled where different rows share values that rounding does not explain. Such layers draw the
  // column's width to 0, and no merging of rows removes them.
  Tally layers;
};

struct DistinctRows {
  Columns points;
  Columns weights;  // No columns if all are equal.
  Columns twins;    // As for Likelihood.
  std::vector<ColumnFacts> columns;
  double observations = 0;  // The rows, or the total of whole weights.
  double copies = 0;        // The observations that were merged into another.
  double independent = 0;   // The effective sample size.
  double counted = 0;       // The observations left once atoms are cut; 0 if weights are no counts.
};

// Rows without ties keep their order.
DistinctRows resolve_ties(Columns points, Columns weights, Context& context);

}  // namespace itl::bandwidth
