// The matrix P of recursive least squares.
#pragma once

#include "streams/filters/step.hpp"
#include "streams/streams.hpp"

namespace itl::streams {

// The information to start from, as a share of a tap's peak power, if the weights may be anything.
inline constexpr double kDiffusePrior = 1e-3;

// The inverse correlation matrix is kept as U diag(1 / information) Uᵀ, with U unit upper
// triangular, and updated by Bierman's method. It cannot turn indefinite, and forgetting stops at a
// floor in just those directions that the input does not excite. Information is reckoned in shares
// of each tap's peak power.
class InverseCorrelation {
 public:
  // Each sample multiplies the peak powers by `fading`. P⁻¹ starts as `information` × I.
  InverseCorrelation(Layout layout, double fading, double information);

  // Each regressor goes through these two, and then `update`. The second returns xᵀ P x.
  void follow_peaks(const double* regressor);
  double project(const double* regressor);

  // Makes P⁻¹ diagonal. The taps of a channel's delay line share one level; other columns may each
  // have their own unit.
  void restart(double share, bool delay_line);
  // Sets P = root rootᵀ, for an upper triangular root.
  void assign(const Columns& root);
  // Takes back the guess that `restart` made for columns that have only been zero, and gives one to
  // each such column that this regressor is the first to use.
  void forget_unseen();
  void meet_unseen(const double* regressor, double share);

  // Takes in the regressor last projected: P⁻¹ ← forgetting P⁻¹ + weight x xᵀ. The weights should
  // then move by the result × error × direction().
  double update(double weight, double forgetting);
  const double* direction() const { return gain_.data(); }  // P x, before the update; padded.

  void exchange(Archive& archive);

 private:
  double update_information(double weight, double forgetting);
  void update_factor();

  Index taps_;
  Index frame_;
  Index padded_;
  double fading_;
  // Bands of kMaxLanes rows, each from its diagonal block on, column after column.
  Buffer<double> factor_;
  Buffer<double> information_;
  Buffer<double> peak_power_;  // Of each tap.

  Buffer<double> partial_sums_;  // (taps, lanes)
  Buffer<double> projection_;    // f = Uᵀ x
  Buffer<double> scaled_;        // f / information
  Buffer<double> running_;       // forgetting + weight × Σ f² / information, before each column
  Buffer<double> gain_;
};

}  // namespace itl::streams
