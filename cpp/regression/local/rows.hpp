// The training rows: distinct, in a canonical order, and gathered into sites that share a place.
#pragma once

#include <vector>

#include "regression/local/layout.hpp"
#include "stats/distinct_rows.hpp"

namespace itl::regression::local {

// Values of a column that differ by less than this share of its deviation are equal.
inline constexpr double kEqualWithin = 1e-6;

// What the rows at each site add up to.
struct Sites {
  Vector weights, means;
  Vector scatters;  // The weighted sum of squares about the mean.
  Vector singles;   // The weight of one observation, which is what is left out; a weighted mean.
  Vector caps;      // The share of the weight that counts in choosing a fit.

  Index count() const { return length(weights); }
  double observations() const { return dot(weights, caps); }

  // The capped sum of squared leave-one-out residuals at site s. Without an observation y, the fit
  // there is value - single leverage (y - mean).
  double loss(Index s, double value, double leverage) const {
    const double miss = means[s] - value, inflation = 1 + singles[s] * leverage;
    return caps[s] * (weights[s] * miss * miss + scatters[s] * inflation * inflation);
  }
  // Site s's part of the trace of the hat matrix.
  double degrees(Index s, double leverage) const {
    return weights[s] * leverage / (1 + singles[s] * leverage);
  }
};

struct Rows {
  // Per distinct row. The weights are scaled so that a typical observation has 1.
  Vector targets, weights, singles;
  Vector capped;  // The weights in judging fits and noise, so that no heavy row does that alone.
  std::vector<Index> sites;
  std::vector<bool> is_tied;    // Whether the row before has the same place.
  double centre = 0, unit = 1;  // The targets were shifted and divided by these.

  Columns table;  // Each site's place, with levels as codes.
  stats::MergedRows merged;

  Index count() const { return length(targets); }

  // When each row's weight is multiplied by its entry in `kept`.
  Sites sum_by_site(const Vector& kept) const;
};

// `weights` may be null. With `grouped`, the neighbours in one long column share a site.
Rows rows_of(const MatrixView& table, const double* targets, const double* weights, bool grouped,
             Context& context);

}  // namespace itl::regression::local
