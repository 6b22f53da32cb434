// A column's rows, sorted into a limited number of cells.
#pragma once

#include "infra/buffer.hpp"
#include "measures/dependence/ranks.hpp"

namespace itl::measures {

// Cell 0 holds the missing rows, and no other is empty. Equal values share a cell.
struct Cells {
  Buffer<std::uint16_t> of_row;
  Index count = 1;
  bool is_ordered = false;
  bool may_be_levels = false;  // It is discrete, or its values repeat enough to be codes.
};

enum class Spacing {
  kEven,     // In the ranks.
  kArcsine,  // In the arcsine of their root, which is finer in the tails.
};

// At most `most` cells for the values of an ordered column, or `most_levels` for a discrete one.
// Levels that occur once share a cell, and those beyond the limit share cells in turn.
Cells cells_of(const RankedColumn& column, Spacing spacing, Index most, Index most_levels);

}  // namespace itl::measures
