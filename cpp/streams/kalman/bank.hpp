// Kalman filters for a ladder of ratios between the two noises, as interacting multiple models.
//
// Rung k supposes the covariances r ρ_k Q and r R. The scale r has a conjugate inverse gamma belief
// on each rung, so predictions are Student's t, and covariances are held in units of r. At each
// step the rung may be drawn afresh. After the model's states come the offsets of faulty sensors.
#pragma once

#include "streams/archive.hpp"
#include "streams/kalman/log_product.hpp"
#include "streams/kalman/rungs.hpp"
#include "streams/kalman/step_model.hpp"
#include "streams/kalman/tuning.hpp"

namespace itl::streams::kalman {

// Each rung's view of one scalar reading.
struct Forecast {
  Rungs error;       // The reading less its prediction.
  Rungs spread;      // The prediction's variance, over r.
  Rungs noise;       // The reading's variance, over r.
  bool tells_scale;  // If not, its density is normal at the present r.
};

class Bank {
 public:
  // `known_scale` says whether the stated covariances tell r, roughly.
  Bank(Index states, const double* state, const double* covariance, const Rungs& prior,
       bool known_scale);

  Index size() const { return length(centre_); }
  double* centre() { return centre_.data(); }  // The rungs' means are held as deviations from it.
  const double* centre() const { return centre_.data(); }
  const Rungs& chances() const { return chances_; }
  const Rungs& stayed() const { return stayed_; }  // The chance that a rung was that before, too.
  const Rungs& scales() const { return scales_; }
  bool has_scale() const { return degrees_ > 0; }

  // The mixture's moments, as of the last `pool`. Its mean is the centre.
  double scale() const { return scale_; }
  double covariance(Index place) const { return scale_ * pooled_[place]; }  // A packed place.

  // All of a step's prediction but the centre's. `destinations` are the chances of a fresh draw.
  void predict(const StepModel& model, const Rungs& ratios, const Rungs& destinations);
  void widen(const Vector& factors);  // Adds these multiples of the variances to them.

  // `innovation` is the reading less row · centre. A sensor is credited with no less noise than
  // rounding hides of its prediction's variance.
  ITL_INLINE Forecast forecast(const Row& row, double innovation, double noise) const {
    Rungs error = innovation, diagonal = 0, rest = 0;
    for (const Entry& a : row) {
      error -= a.value * means_[a.at];
      diagonal += a.value * a.value * covariances_[packed(a.at, a.at)];
      for (const Entry* b = row.data(); b < &a; ++b)
        rest += 2 * a.value * b->value * covariances_[packed(a.at, b->at)];
    }
    return {error, at_least(diagonal + rest, 0), at_least(kWorstRounding * diagonal, noise), true};
  }
  double log_density(const Forecast& forecast) const;

  // `chance` is that of the event which made the forecast.
  void correct(const Row& row, const Forecast& forecast, double chance);
  // Appends the offset of a reading that `correct` has just taken, with `noise` of its own beside.
  void add_offset(const Forecast& forecast, double noise);
  void drop_offset(Index place);

  // Moves the chances and scales by the readings since the last call. Returns their log density.
  double weigh();
  bool is_due() const;  // Whether that must come before the next reading.

  bool pool();  // Says whether the numbers are still finite.
  // Takes another's chance of a move, and its scale, as if from so many readings at most.
  void adopt_scale(const Bank& other, double degrees);
  void exchange(Archive& archive, Index size);

 private:
  // Readings that are yet to be weighed.
  struct Batch {
    void add(const Forecast& forecast, const Rungs& precision, const Rungs& scales);

    Rungs volume = 1;  // The product of their variances, over that in `common`.
    LogProduct common;
    Rungs squares = 0, normal_squares = 0;  // Σ error² / variance, by `tells_scale`.
    double telling = 0, count = 0;
  };

  // A copy of a bank needs no copy of these.
  struct Scratch : std::vector<Rungs> {
    Scratch() = default;
    Scratch(const Scratch&) : std::vector<Rungs>() {}
    Scratch(Scratch&&) = default;
    Scratch& operator=(const Scratch&) { return *this; }
    Scratch& operator=(Scratch&&) = default;
  };

  double posterior(Batch& batch, Rungs& chances) const;  // Returns the log density.
  void resize(Index size);

  Rungs chances_, stayed_ = 1, scales_ = 1;
  Batch batch_;
  double degrees_, least_scale_, scale_ = 1;
  double switching_ = kSwitching;  // The chance of a fresh draw of the rung.
  Vector centre_, pooled_;
  std::vector<Rungs> means_, covariances_;
  Scratch scratch_;
};

}  // namespace itl::streams::kalman
