// What the estimate of one column takes from its rows: the atoms, and the rest.
#pragma once

#include "infra/parallel.hpp"
#include "infra/vectors.hpp"
#include "stats/recording/digits.hpp"

namespace itl::density {

struct ColumnRows {
  // The rest: at least two ascending values. The counts add up to their effective number, in which
  // the copies of a row are one.
  Vector values, counts;
  double step = 0;                      // Each value stands for a cell this wide.
  double narrowest = 0;                 // A narrower kernel would show the rounding or the heaps.
  std::optional<stats::Digits> digits;  // With these, both grow with the value, and are typical.
  double centre = 0, spread = 0;
  double scale = 0;  // That of the bulk, which for separate clusters is of the size of one.
  bool holds_levels = false;  // Whether there are few values, and several rows for each.

  Vector atoms, atom_shares;  // Ascending, and their shares of all the mass.
  double observations = 0;

  double step_at(double x) const { return digits ? digits->step_at(x) : step; }
  double narrowest_at(double x) const { return digits ? narrowest / step * step_at(x) : narrowest; }
  // The end of the cell for which a value stands. At a power of ten, the two halves differ.
  double cell_end(double x, bool upper) const {
    const double way = upper ? 1 : -1;
    return x + way * step_at(x + way * 1e-5 * std::abs(x)) / 2;
  }

  double spacing(bool upper) const;  // The distance per row at one end.
  // How far past the outermost value the density may go on. Where the rows crowd up to an edge, it
  // is half a spacing or step; where they thin out, it is more.
  double margin(bool upper) const;
  // The outermost value if the margin is just the other half of its step, and otherwise infinite.
  double extreme(bool upper) const;
  double between(double from, double to) const;  // The count there. A value fills its step.

  void mirror();  // Negates the values.
};

// Whether values that repeat without standing out, as levels and copies do, are atoms too.
enum class Repeats { kAtoms, kSmooth };

// Throws bandwidth::Degenerate if the values are all equal, or too far apart for float64.
ColumnRows read_rows(Columns values, const stats::Amounts& amounts, Repeats repeats,
                     Context& context);

}  // namespace itl::density
