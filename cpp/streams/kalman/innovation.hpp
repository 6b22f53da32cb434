// One sensor's measurement in one step of a Kalman filter.
#pragma once

namespace itl::streams {

struct Innovation {
  static constexpr double kSurprising = 3;  // Deviations.
  static constexpr double kUnsure = 100;    // A ratio of variances.

  bool present = false;
  bool after_gap = false;  // The prediction is much less sure than the sensor's last one.
  double value = 0;        // The measurement less its prediction.
  double variance = 0;     // Of the prediction.
  double noise = 1;        // The sensor's variance in the model.

  // How the measurement is to be used.
  double weight = 0;     // From 1, as the plain filter would, to 0.
  double inflation = 1;  // Of `noise`; infinite to leave it out.
  double doubt = 0;      // Precision held back, since the prediction may be what is wrong.

  bool is_surprising() const {
    return value * value > kSurprising * kSurprising * (variance + noise);
  }
  // Whether it would not surprise even a prediction that is good to kSurprising deviations of the
  // sensor. A wider one lets outliers pass, so to pass it proves little.
  bool is_close() const {
    constexpr double kSquare = kSurprising * kSurprising;
    return value * value <= kSquare * (kSquare + 1) * noise;
  }
  bool is_unsure() const { return variance > kUnsure * noise; }
  // Whether a prediction of that variance took its measurement on trust: it would have thought
  // ordinary an error that surprises this one.
  bool is_far_surer_than(double other) const {
    return other > kSurprising * kSurprising * (variance + noise);
  }
};

}  // namespace itl::streams
