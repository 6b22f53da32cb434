// Which rows have inputs far from the rest: in one column, or only in their combination.
#pragma once

#include "regression/linear/table.hpp"

namespace itl::regression::linear {

// A value that lies far from its column's median, and so may be wrong.
struct FarCell {
  Index column;
  double offset, spread;  // From that median; the column's robust deviation.
  double share;           // 1 if it has half of its row's farness or more.
};

struct FarRow {
  Index row;
  Index group;       // The column of its farthest cell. One more group is for far combinations.
  double farness;    // Rises from 0 to 1 with the distance.
  Index begin, end;  // Its cells.
};

struct Leverage {
  std::vector<FarRow> rows;
  std::vector<FarCell> cells;
  Index groups;
  Vector centrality;  // Of every row: 1 for the nearer half at least, and 0 for far rows.
};

// Each column's median and robust deviation, and the columns' covariance by the concentration steps
// of Rousseeuw and Van Driessen's minimum covariance determinant. A cluster can hide from both, so
// distance is also taken along the axes of greatest variance and skewness.
class Bulk {
 public:
  Bulk(const Rows& rows, Index inputs, Context& context);

  Leverage leverage_of(const Columns& x, Context& context) const;

  // A flag's coefficient rests on its own rows, so they cannot be mostly outliers. This is a lower
  // bound on the residuals' deviation in the noisiest group that the tied columns mark.
  double noisiest_group(const Rows& rows, const Vector& residuals) const;

 private:
  Columns standardised(const Columns& x) const;  // The continuous columns.

  Vector medians_, spreads_;
  std::vector<Index> continuous_, tied_;
  Vector mean_;
  Columns root_;  // Of the inverse covariance. Empty if there are too few rows or columns.
  // Each axis is divided by the robust deviation along it, and comes with the median there.
  std::vector<std::pair<Vector, double>> axes_;
};

}  // namespace itl::regression::linear
