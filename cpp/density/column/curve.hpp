// A density in one column: a table, two tails, and any atoms.
#pragma once

#include "infra/parallel.hpp"
#include "infra/vectors.hpp"

namespace itl::density {

// All that is saved of it. The masses need not add up to 1. A pair has the lower end first.
struct CurveParts {
  Vector knots, logs;    // The log density is linear between the ascending knots.
  Vector held_out_logs;  // What it would be at each knot without one row there.
  // Beyond each end knot, the density falls as (1 + distance / scale)^-2, as far as the bound.
  Vector tail_scales, bounds;
  // Rounded rows fill their steps, so the table reaches past the least and the greatest. What it
  // holds beyond this pair belongs to these values themselves.
  Vector extremes;
  // Ascending. An atom has no density, so the log density spreads it by a Gaussian of this width.
  // A width of 0 leaves the atoms out of it.
  Vector atoms, atom_masses;
  double atom_width = 0;
  double step = 0;  // To which the rows were rounded, or 0.
  double observations = 0;
};

double table_mass(const Vector& knots, const Vector& logs);

// A place in a distribution: the mass on either side, each accurate when it is small.
struct Split {
  double below, above;
};

class Curve {
 public:
  explicit Curve(CurveParts parts);  // Throws if they do not fit each other.

  const CurveParts& parts() const { return parts_; }

  double log_density(double x) const { return with_atoms(x, smooth_log(x, parts_.logs), 0); }
  double held_out_log_density(double x) const;  // Without one row at x.

  double cdf(double x) const;  // Takes infinities.
  double quantile(double share) const;
  // The value for a uniform number. The tails are there to keep far scores finite, and have no
  // mean, so their share is drawn from the table.
  double draw(double uniform) const;

 private:
  Index segment_of(double x) const;
  double smooth_log(double x, const Vector& logs) const;
  double with_atoms(double x, double smooth, double left_out) const;
  double tail_beyond(Index end, double distance) const;
  double smooth_below(double x) const;
  double table_quantile(double below) const;
  double smooth_quantile(Split place) const;
  template <class Smooth>
  double atom_or(double share, Smooth smooth) const;

  CurveParts parts_;
  double log_total_;
  double tails_[2];
  Vector below_;         // The mass of the lower tail and the table up to each knot.
  Vector atoms_before_;  // The mass of the atoms before each, and then of all.
  Vector atom_starts_;   // All the mass below each atom.
  Vector atom_heights_;  // The logarithm of each atom's peak.
};

}  // namespace itl::density
