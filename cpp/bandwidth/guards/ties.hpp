// Turns rows with ties into distinct weighted rows on which the likelihood is sound.
//
// Rows tie by chance where they were rounded, and such twins are evidence like any neighbour.
// Otherwise they are copies, which must be left out together.
#pragma once

#include <optional>
#include <vector>

#include "stats/bulk.hpp"
#include "stats/recording/recording.hpp"

namespace itl::bandwidth {

struct DistinctRows;

struct ColumnTies {
  stats::Rounding rounding;
  Vector atoms;
  // Holds the column alone, where different rows share values that rounding does not explain. Such
  // ties draw its width to 0, and no merging of rows removes them.
  std::vector<DistinctRows> alone;
};

struct DistinctRows {
  Columns points;
  Columns weights;  // No columns if all are equal.
  Columns twins;    // As for Likelihood.
  std::vector<ColumnTies> columns;
  std::vector<stats::Bulk> bulks;
  double separate = 0;     // The observations that are no copy of another.
  double copies = 0;       // The other observations.
  double independent = 0;  // The effective sample size.
  double counted = 0;      // The observations left once atoms are cut; 0 if weights are no counts.
};

// `resolutions` has each column's step where it is known, or no entries.
DistinctRows resolve_ties(Columns points, const Columns& weights,
                          const std::vector<std::optional<double>>& resolutions, Context& context);

}  // namespace itl::bandwidth
