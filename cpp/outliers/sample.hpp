// The rows that the detector learns from, in an order that their contents decide.
#pragma once

#include "infra/parallel.hpp"
#include "infra/random.hpp"
#include "infra/vectors.hpp"

namespace itl::outliers {

inline constexpr Index kNewRow = -1;

struct Sample {
  Vector rows;    // Distinct, ascending and row-major. A gap is NaN, and comes after all numbers.
  Vector counts;  // Whole numbers.

  Index size() const { return length(counts); }
  MatrixView view() const {
    const Index cols = length(rows) / size();
    return {rows.data(), size(), cols, cols, 1};
  }
  // The position of the row that equals this one of a table, or kNewRow.
  Index find(const MatrixView& table, Index row) const;
};

// All rows of a table, or about kSampleRows random ones. A table that was repeated as a whole
// counts once.
Sample sample_rows(const MatrixView& table, Context& context);

// Rounds up or down at random, so that the mean is the value.
inline Index rounded_at_random(double value, Random& random) {
  return static_cast<Index>(value + random.uniform());
}

}  // namespace itl::outliers
