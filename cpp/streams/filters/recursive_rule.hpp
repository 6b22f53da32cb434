// The update rule of RLS: weighted least squares with exponential forgetting.
#pragma once

#include "streams/filters/step.hpp"
#include "streams/streams.hpp"

namespace itl::streams {

// The inverse correlation matrix is kept as U diag(1 / information) Uᵀ, with U unit upper
// triangular, and updated by Bierman's method. It cannot turn indefinite, and forgetting stops at a
// floor in just those directions that the input does not excite. A sample that dwarfs all the
// information (the first, or the first after a silence) restarts the matrix at that sample's level.
class RecursiveRule {
 public:
  RecursiveRule(Index taps, const RuleSettings& settings);

  // The criterion's weight is the sample's weight in the sum of squares.
  Correction correct(const Sample& sample, const Pull& pull);
  void exchange(Archive& archive);

 private:
  void follow_peaks(const double* regressor);
  void restart(bool delay_line);
  double project(const double* regressor);
  double update_information(double weight);
  void update_factor();

  Index taps_;
  Index padded_;
  double forgetting_;
  double prior_share_;       // Of the peak power, at a restart.
  double newest_input_ = 0;  // The last regressor's first value.
  // Bands of kMaxLanes rows, each from its diagonal block on, column after column.
  Buffer<double> factor_;
  Buffer<double> information_;
  Buffer<double> peak_power_;  // Of each tap, fading with the forgetting.

  Buffer<double> partial_sums_;  // (taps, lanes)
  Buffer<double> projection_;    // f = Uᵀ x
  Buffer<double> scaled_;        // f / information
  Buffer<double> running_;       // forgetting + weight × Σ f² / information, before each column
  Buffer<double> gain_;
};

}  // namespace itl::streams
