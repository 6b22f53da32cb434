// The evidence against independence, from every pair of a feature block of x and a feature block of
// y.
//
// A pair's statistic is the sum of its features' squared covariances. Its mean and variance over
// all shuffles of the rows are known exactly (Kazi-Aoual, Hitier, Sabatier and Lebreton).
#pragma once

#include "measures/dependence/residual_moments.hpp"

namespace itl::measures {

struct Evidence {
  double statistic = 0;  // The largest standard score.
  double pvalue = 1;
};

// How dependence between the rows changes a pair's statistic under chance.
struct DesignEffect {
  double factor = 1;         // By which its mean grows.
  double concentration = 0;  // One over the number of directions that the growth is shared among.
  double doubt = 0;          // One over the degrees of freedom from which `factor` is estimated.
};

// The feature blocks are those of x, then those of y. `weights` has each pair's share of the false
// alarms, and `effects` has its design effect, row by row.
Evidence weigh_evidence(const ResidualMoments& moments,
                        const std::vector<FeatureBlock>& feature_blocks, Index rows,
                        const MatrixView& weights, const std::vector<DesignEffect>& effects);

}  // namespace itl::measures
