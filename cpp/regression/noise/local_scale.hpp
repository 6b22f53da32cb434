// The noise's size from place to place: log s(x) = Σ_c g_c(x_c), over some covariates.
//
// A covariate of numbers is cut into bins of equal weight, along which g is a random walk. A
// covariate of levels has independent effects. Each g is the posterior mean, averaged over a ladder
// of prior deviations by their marginal likelihood. The ladder starts at 0, which is even noise.
#pragma once

#include <vector>

#include "infra/vectors.hpp"

namespace itl::regression::noise {

struct Covariates {
  MatrixView values;          // May have no columns. Levels are codes from 0 on; -1 is unseen.
  std::vector<Index> levels;  // Each column's number of levels, or 0 for numbers.
};

class LocalScale {
 public:
  LocalScale() = default;
  // Starts at s = 1, for observations at these rows of the covariates.
  LocalScale(const Covariates& covariates, const std::vector<Index>& rows, const Vector& weights);

  // One sweep of Fisher scoring and backfitting. `scores` and `informations` are each observation's
  // for its log s. Adds the changes to `logs`, and takes what they explain from the scores.
  void improve(double* scores, const double* informations, double* logs);

  // log s at one row, linear between the bins' centres and constant beyond them.
  double log_at(const MatrixView& covariates, Index row) const;

 private:
  struct Effect {
    std::vector<Index> bins;  // Of each observation.
    Vector centres;           // Empty for levels.
    Vector values;
  };
  std::vector<Effect> effects_;
};

// The root mean square of residuals as σ s(x), by quasi-likelihood. Each residual is at one of the
// `rows` of the covariates.
class LocalDeviation {
 public:
  LocalDeviation(const Vector& residuals, const Vector& weights, const Covariates& covariates,
                 const std::vector<Index>& rows);

  Vector at(const MatrixView& covariates) const;

 private:
  LocalScale scale_;
  double deviation_ = 0;
};

// The most that one step of scoring moves a log s.
inline constexpr double kLongestStep = 1.5;

}  // namespace itl::regression::noise
