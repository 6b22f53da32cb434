// Rows whose inputs lie apart from the rest can tilt a fit until it passes through them. None then
// looks wrong by itself, so they are judged together.
#pragma once

#include "regression/linear/inliers.hpp"
#include "regression/linear/sample.hpp"

namespace itl::regression {

struct FarCluster {
  std::vector<Index> rows;  // Of the sample.
  double evidence = 0;      // That they come from elsewhere, in nats. 0 if no gap parts them.
};

// The rows beyond the plainest gap in the inputs' distances, or else all that are far.
FarCluster far_cluster(const Sample& sample);

// Whether the other inliers contradict the cluster's, by Hausman's test. A plainer gap asks less of
// the test.
bool misleads(const FarCluster& cluster, const Sample& sample, const Inliers& inliers,
              Context& context);

}  // namespace itl::regression
