#include "regression/local/layout.hpp"

namespace itl::regression::local {

Layout::Layout(std::vector<Index> levels, int degree) : levels_(std::move(levels)) {
  for (Index c = 0; c < columns(); ++c) {
    if (degree == 1 && levels_[c] <= 2) slopes_.push_back(axes());
    column_of_.insert(column_of_.end(), levels_[c] <= 2 ? 1 : levels_[c], c);
  }
}

Columns Layout::places_of(const MatrixView& table) const {
  Columns places(table.rows, axes());
  for (Index a = 0, level = 0; a < axes(); ++a) {
    const Index c = column_of_[a], levels = levels_[c];
    level = a > 0 && column_of_[a - 1] == c ? level + 1 : 0;
    for (Index i = 0; i < table.rows; ++i) {
      const double cell = table(i, c);
      places(i, a) = levels > 2               ? (cell == level) * kLevelPlace
                     : levels > 0 && cell < 0 ? (levels - 1) / 2.0
                                              : cell;
    }
  }
  return places;
}

Vector Layout::per_axis(const Vector& per_column) const {
  Vector values(axes());
  for (Index a = 0; a < axes(); ++a) values[a] = per_column[column_of_[a]];
  return values;
}

}  // namespace itl::regression::local
