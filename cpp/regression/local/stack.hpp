// Stacked regression: the average of many fits that predicts left-out rows best.
//
// The members are the rungs of the ladders and, where two local fits follow each other, the second
// carried on beyond the first, which takes off its bias as in Richardson's extrapolation.
#pragma once

#include "regression/local/ladder.hpp"

namespace itl::regression::local {

struct Member {
  Index ladder, rung;
  bool is_extrapolated;
};

std::vector<Member> members_of(const std::vector<Ladder>& ladders);

// The rungs of each ladder at some places. Those that no member needs may be empty.
struct Fits {
  std::vector<std::vector<Rung>> rungs;

  const Rung& rung_of(Member member) const { return rungs[member.ladder][member.rung]; }
  Vector values_of(Member member) const;
};

inline double largest_share(const Columns& shares, Index member) {
  return *std::max_element(shares.col(member), shares.col(member) + shares.rows());
}

// The members' weighted average at each place.
struct Average {
  Vector values, leverages;
  Vector variances;       // In noise variances.
  Vector squared_biases;  // The members' variance about it, and the bias that they inherit.
  Vector roughness;
};

// `shares` has a column for each member, and one row for all places or one for each.
Average average(const std::vector<Member>& members, const Fits& fits, const Columns& shares);

// The shares that minimise the leave-one-out error plus a charge for each degree of freedom.
Columns best_shares(const std::vector<Member>& members, const Fits& fits, const Sites& sites,
                    double inflation);

// Shares that change along one column: the posterior of a hidden Markov model whose state is the
// member that predicts a site, or the average by `overall` shares. The noise is Student's, with
// these deviations at the sites and 1 / ν = `tail`.
struct LocalShares {
  Columns given_all, given_others;  // The second does not see the site's own targets.
};
LocalShares local_shares(const std::vector<Member>& members, const Fits& fits, const Sites& sites,
                         const Columns& overall, const Vector& deviations, double tail,
                         double inflation);

// The least variance that the noise is taken to have. Below it, residuals are the sums' error.
inline constexpr double kLeastVariance = 1e-14;

}  // namespace itl::regression::local
