// The likelihood of a target, given a few predictors for each row.
#pragma once

#include "measures/dependence/selection/cells.hpp"

namespace itl::measures {

// For each row and each of its predictors, the log likelihood's slope and then its curvature.
using Derivatives = Buffer<float>;

// Classes follow a multinomial logit, with a predictor for each. The cells of an ordered target
// follow a cumulative logit, P(y <= j) = 1 / (1 + exp((location - cut_j) / scale)), whose
// predictors are the location and the log of 1 / scale. Two classes need only the location.
// Predictors of 0 give each cell its share of the rows.
class Target {
 public:
  explicit Target(const RankedColumn& column);  // No rank is missing.

  Index rows() const { return length(cells_.of_row); }
  Index predictors() const { return predictors_; }

  // `values` holds the predictors, row by row.
  double log_likelihood(const Vector& values, Derivatives& derivatives) const;

 private:
  double of_classes(const double* values, float* derivatives) const;
  double of_ordered(const double* values, float* derivatives) const;

  Cells cells_;
  Index predictors_;
  Vector shares_, cuts_;  // Of each cell, and above each.
  double pivot_ = 0;      // Scaling about this cut moves the location least.
};

}  // namespace itl::measures
