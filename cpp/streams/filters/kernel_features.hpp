// The regressor of the kernel filter: a constant, the inputs, and Gaussian kernels around centres.
#pragma once

#include "streams/filters/step.hpp"
#include "streams/kernel.hpp"

namespace itl::streams {

// With s = (x - mean) × scale, the features are 1, s, and exp(-|T s - c|² / 2) for each centre c.
// The matrix T holds the width.
class KernelFeatures {
 public:
  static constexpr Index kMostCentres = 352;

  explicit KernelFeatures(Index inputs)
      : means(inputs, 0.0),
        scales(means),
        transform(inputs, inputs, 0.0),
        centres(kMostCentres, inputs, 0.0),
        projected_(inputs, 0.0) {}

  Index inputs() const { return length(means); }
  Index size() const { return 1 + inputs() + count; }

  // `features` has room for size() values.
  void fill(const double* x, double* features) {
    const Index axes = inputs();
    double* standard = features + 1;
    features[0] = 1;
    for (Index j = 0; j < axes; ++j) {
      standard[j] = limited((x[j] - means[j]) * scales[j], -kFarthest, kFarthest);
    }
    for (Index j = 0; j < axes; ++j) projected_[j] = inner(transform.col(j), standard, axes);
    fill_kernels(standard + axes);
  }

  // The kernels alone, at centre k.
  void fill_at_centre(Index k, double* kernels) {
    for (Index j = 0; j < inputs(); ++j) projected_[j] = centres(k, j);
    fill_kernels(kernels);
  }

  // The gradient of the kernels' weighted sum with respect to T s, at the x last filled in.
  void slope(const double* features, const double* weights, double* gradient) const {
    for (Index j = 0, first = 1 + inputs(); j < inputs(); ++j) {
      Vec total{};
      for_each_vector(count, [&](Index, auto load) {
        total +=
            load(weights + first) * load(features + first) * (load(centres.col(j)) - projected_[j]);
      });
      gradient[j] = simd::sum(total);
    }
  }

  void exchange(Archive& archive) {
    archive.field("means", means.data(), inputs());
    archive.field("scales", scales.data(), inputs());
    archive.field("count", count, kMostCentres);
    for (Index j = 0; j < inputs(); ++j) {
      archive.field(("transform." + std::to_string(j)).c_str(), transform.col(j), inputs());
      archive.field(("centres." + std::to_string(j)).c_str(), centres.col(j), count);
    }
  }

  Vector means, scales;
  Columns transform;  // Tᵀ
  Columns centres;    // The first `count` rows.
  Index count = 0;

 private:
  static constexpr double kFarthest = 1e6;  // Deviations. It keeps every product finite.
  static constexpr double kReach = 10;      // Widths. Products of smaller kernels turn subnormal.

  void fill_kernels(double* kernels) const {
    for (Index i = 0, axes = inputs(); i < count; i += kLanes) {
      Vec squared{};
      for (Index j = 0; j < axes; ++j) {
        const Vec gap = simd::load(centres.col(j) + i) - projected_[j];
        squared += gap * gap;
      }
      const Vec values = squared < kReach * kReach ? gaussian(squared) : Vec{};
      simd::store_first(kernels + i, values, count - i);
    }
  }

  Vector projected_;  // T s
};

}  // namespace itl::streams
