// Chooses the kernel filter's centres, metric, width and ridge from the samples that it has kept.
#pragma once

#include <optional>

#include "streams/filters/kernel_features.hpp"

namespace itl::streams {

// Where the search ended, and so where the next one starts. Each counts rungs of a ladder.
struct KernelRungs {
  static constexpr Index kMetrics = 3, kWidths = 24, kRidges = 16;

  Index metric = 0;
  Index width = 16;
  Index ridge = 9;

  void exchange(Archive& archive) {
    archive.field("metric", metric, kMetrics - 1);
    archive.field("width", width, kWidths - 1);
    archive.field("ridge", ridge, kRidges - 1);
  }
};

// The weights have the covariance noise² × root rootᵀ, and `root` is upper triangular.
struct KernelFit {
  KernelFeatures features;
  KernelRungs rungs;
  Vector weights;
  Columns root;
  double noise;
  double loudest;  // The noise in the worst span of the samples.
};

// The model is d = b + a · x + f(x) + noise, for a Gaussian process f that is represented by its
// values at the centres. The fit has the largest marginal likelihood near `rungs`.
//
// Each of the `samples`, oldest first, is an x and then its d. The present `features` and `weights`
// say which are outliers, and along which directions f varies. There is no result if float64 fails.
std::optional<KernelFit> fit_kernels(const MatrixView& samples, KernelFeatures features,
                                     const Vector& weights, KernelRungs rungs);

}  // namespace itl::streams
