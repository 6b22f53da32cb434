// The maxima of correntropy that compete for the fit, and their weights.
#pragma once

#include "regression/linear/leverage.hpp"
#include "regression/linear/start.hpp"

namespace itl::regression::linear {

struct Candidate {
  Vector coefficients;
  double width;
  bool is_central;   // Whether its rows are weighted by their centrality.
  double scale = 1;  // The sound rows' deviation.
  double score = 0, weight = 1;
};

// A candidate's score is the log-likelihood of mixture.hpp plus a log prior, under which a fit that
// leaves rows out must be clearly likelier than one that keeps them. It is in units of a
// temperature, since no such model is exactly right.
class Scorer {
 public:
  // `whole` is the design of all the rows. No scale counts as less than `least_scale`.
  Scorer(const Rows& rows, const Design& whole, const Bulk& bulk, Index rank, double least_scale,
         Context& context);

  void score(Candidate& candidate, Context& context) const;  // Also sets its scale.

  const Rows& rows;
  const Design& whole;
  const Leverage leverage;
  const Plane least_squares;
  const double least_scale, temperature;

 private:
  Vector hats_;
  Index rank_;
};

// Paths of maxima, at widths that double from the start's scale until the fit is least squares:
// of all the rows from the `convex` start, and of the central rows and of all the rows from
// the central rows' S-estimate.
std::vector<Candidate> find_candidates(const Scorer& scorer, const Start& convex, bool keep_faint,
                                       Context& context);

// Occam's window (Madigan and Raftery): a candidate's weight is exp(score), less a share of the
// greatest. So the weights move smoothly with the data, and a poor fit has none. Returns the
// candidates that have weight, the likeliest first.
std::vector<Candidate> within_window(std::vector<Candidate> candidates);

}  // namespace itl::regression::linear
