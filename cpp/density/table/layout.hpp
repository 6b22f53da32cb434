// How a table's cells become the places and the codes on which its kernels are defined.
#pragma once

#include <cstdint>
#include <vector>

#include "infra/buffer.hpp"
#include "infra/parallel.hpp"
#include "infra/vectors.hpp"
#include "stats/counts.hpp"

namespace itl::density {

// A column of numbers, mapped onto an interval. Most rows are only scaled. Beyond the fences the
// map is logarithmic, and a sliver at each end stands for all that lies beyond the rows, as the
// tails of one column do. A pair has the lower end first.
struct Scale {
  Vector fences, ends, tail_scales, bounds;  // In the data's units.
  Vector atoms;                              // Ascending. Each is a code, not a place.
  double centre = 0, spread = 1, step = 0;

  struct Place {
    double u, log_stretch;  // The logarithm of du/dx, which is -inf out of bounds.
  };
  Place place_of(double x) const;
  double unbounded_value_at(double u) const;  // As if there were no slivers and no bounds.
  double value_at(double u) const;            // Between the ends.
  double limit(bool upper) const;             // Of u.
};

// A column has a scale, or a number of levels, which are coded from 0. Any other code is unseen.
struct ColumnLayout {
  Index levels = 0;
  Scale scale;

  bool is_numeric() const { return levels == 0; }
  // A level or "unseen"; an atom or "none".
  Index codes() const {
    return is_numeric() && scale.atoms.empty() ? 0 : levels + length(scale.atoms) + 1;
  }
};

inline constexpr std::int32_t kNoCode = -1;  // That of a missing cell.

// Rows as the kernels see them. A cell that is not finite is missing.
struct Coded {
  Columns places;  // One column for each of numbers. 0 where the cell is missing.
  Columns smooth;  // 0 where the cell is an atom or missing, and 1 otherwise.
  Columns gaps;    // 1 where it is missing. There are no columns if no number is.
  // For each column that has any: positions among all codes.
  std::vector<Buffer<std::int32_t>> codes;
  Buffer<double> log_stretch;  // Of the whole row.

  Index rows() const { return length(log_stretch); }
  bool has_gaps(Index first, Index count) const;  // Whether any of these rows lacks a number.
};

struct Layout {
  std::vector<ColumnLayout> columns;
  // What follows from them. A block of codes starts at each offset; the last is their number.
  Vector lows, highs, rounding_variances;
  Vector row_lows, row_highs;  // The limits without the slivers.
  std::vector<Index> offsets{0};
  // For each column of numbers: its atoms' places, and the first one's position among all codes.
  std::vector<Vector> atom_places;
  std::vector<Index> first_atoms;

  explicit Layout(std::vector<ColumnLayout> given);  // Throws if a scale lacks a pair.

  Index dims() const { return length(lows); }
  Index codes() const { return offsets.back(); }
  // The rows at these positions, or from `first` on if there are none.
  Coded code(const MatrixView& table, const Index* positions, Index first, Index count) const;
};

// Throws as `read_rows`.
Scale read_scale(Columns values, const stats::Amounts& amounts, double low, double high,
                 Context& context);

}  // namespace itl::density
