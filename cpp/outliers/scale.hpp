// How a column's cells lose their units.
#pragma once

#include "infra/buffer.hpp"
#include "outliers/sample.hpp"

namespace itl::outliers {

// A number becomes a place: it is standardised, and grows only logarithmically beyond two fences.
// A level becomes the index of its slot. All levels that the sample has at most once share the last
// slot, so a new level is as likely as a single one was (Good and Turing's estimate).
struct Scale {
  double origin = 0, half_span = 1;  // Of the central values, in the data's units.
  double mean = 0, deviation = 1;    // In spans.
  double blur = 0;                   // The least variance of a kernel, from the places' spacing.
  double mean_surprise = 0;
  Vector levels;  // Ascending.
  Vector shares;  // Of the slots. A column of numbers has none.

  bool has_levels() const { return !shares.empty(); }
  double code(double cell) const;  // Its place or slot. A gap stays NaN.
};

// A column that has fewer than two values is read as levels too.
Scale scale_of(const Sample& sample, Index column, bool discrete);

// The codes of `count` rows from `first` on.
Columns coded(const std::vector<Scale>& scales, const MatrixView& table, Index first, Index count);

// For each row of codes, -log q less its mean, where q takes the columns as independent: levels
// by their shares, and places as Student's t. A gap adds nothing.
Vector marginal_surprises(const std::vector<Scale>& scales, const Columns& codes);

}  // namespace itl::outliers
