// Finds atoms: single values that are observed far more often than their neighbours.
//
// Twice the root of a Poisson count has a standard deviation of 1. On that scale, an atom exceeds
// the level that its neighbours allow by more than the largest of so many chance counts would.
#pragma once

#include <vector>

#include "stats/recording/value_counts.hpp"

namespace itl::stats {

struct Atom {
  Index position;  // Among the column's values.
  double usual;    // The count that its neighbours suggest.
};

// Ascending. `step` and `heap_step` may be 0. Values over `far` apart are not neighbours.
std::vector<Atom> find_atoms(const ValueCounts& column, double step, double heap_step, double far);

}  // namespace itl::stats
