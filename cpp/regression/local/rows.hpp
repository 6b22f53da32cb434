// The training rows: distinct, in a canonical order, and gathered into sites that share a place.
#pragma once

#include <vector>

#include "regression/local/layout.hpp"
#include "stats/distinct_rows.hpp"

namespace itl::regression::local {

// The share of its weight that an observation has in judging widths and noise. Else one heavy row
// would choose them alone.
inline double say_of(double single) {
  constexpr double kMostSay = 10;
  return single > kMostSay ? kMostSay / single : 1;
}

// What the rows at each place add up to. A site without weight is a place to be fitted.
struct Sites {
  Columns places;
  Vector weights, means;
  Vector scatters;  // The weighted sum of squares about the mean.
  Vector singles;   // The weight of one observation, which is what is left out; a weighted mean.

  Index count() const { return length(weights); }
  double total_say() const {
    Vector says = singles;
    for (double& say : says) say = say_of(say);
    return dot(says, weights);
  }
  double deviation() const;  // Of the targets.
  // The variance of each site's weighted sum of targets, from that of the noise there.
  Vector variances_of_sums(const Vector& noise) const {
    return product(product(noise, weights), singles);
  }
};

// Where a column's values lie.
struct Extent {
  double range = 1;
  double deviation = 1;  // A robust one.
  double gap = 1;        // The median distance between neighbouring values.
};

struct Rows {
  // Per distinct row. The weights are scaled so that a typical observation has 1.
  Vector targets, weights, singles;
  double centre = 0, unit = 1;  // The targets were shifted and divided by these.

  Columns places;
  std::vector<Index> starts;  // Where each site's rows begin; then their number.
  std::vector<Extent> extents;
  std::vector<std::vector<Index>> levels;  // For each level of each column, its sites.
  stats::SortedRows sorted;

  Index count() const { return length(targets); }

  // The sites of `values`, one per row, when each row's weight is multiplied by its entry in
  // `kept`.
  Sites sites(const Vector& values, const Vector& kept) const;
};

// `weights` may be null. With `grouped`, the neighbours in one long column share a site.
Rows rows_of(const MatrixView& table, const double* targets, const double* weights,
             const Layout& layout, bool grouped, Context& context);

}  // namespace itl::regression::local
