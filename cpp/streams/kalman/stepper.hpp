// The step that moves a track: predict, compare with the measurements, correct.
#pragma once

#include <cmath>
#include <optional>
#include <stdexcept>

#include "streams/kalman/track.hpp"

namespace itl::streams {

// Holds one step's matrices in padded form, and the scratch space.
template <Index kColumns>
class Stepper {
 public:
  Stepper(Padded<kColumns> shape, Index sensors, std::optional<double> width)
      : shape_(shape),
        sensors_(sensors),
        width_(width),
        transition_(shape.matrix()),
        process_noise_(transition_),
        product_(transition_),
        rows_(sensors * shape.stride(), 0.0),
        reach_(shape.vector()),
        change_(reach_),
        jacobian_(std::max(shape.size, sensors) * shape.size),
        expected_(sensors),
        fits_(sensors) {}

  // Reads the first step's matrices, or those of a later step that vary.
  ITL_INLINE void load(const StateSpace& model, Index step) {
    const auto is_new = [=](const ByStep& by) { return by.data && (step == 0 || by.stride != 0); };
    if (is_new(model.transition)) shape_.load(model.transition[step], transition_);
    if (is_new(model.process_noise)) shape_.load(model.process_noise[step], process_noise_);
    if (is_new(model.observation)) load_rows(model.observation[step]);
    if (is_new(model.observation_noise)) load_noise(model.observation_noise[step]);
  }

  ITL_INLINE void predict(Track<kColumns>& track, const StateSpace& model, Index step) {
    double* state = track.belief.state();
    if (model.move) {
      model.move(step, state, state, jacobian_.data());
      shape_.load(jacobian_.data(), transition_);
    } else {
      shape_.apply(transition_.data(), state, reach_.data());
      std::copy_n(reach_.begin(), shape_.columns(), state);
    }
    for (Index i = 0; model.shift.data && i < shape_.size; ++i) state[i] += model.shift[step][i];
    track.belief.spread(transition_.data(), process_noise_.data(), product_.data());
  }

  ITL_INLINE void note_repeats(Track<kColumns>& track, const double* measurement) const {
    for (Index i = 0; !width_ && sensors_ > 1 && i < sensors_; ++i) {
      if (!std::isnan(measurement[i])) track.records[i].repeats.note(measurement[i], noise_of(i));
    }
  }

  // Sets the track's innovations.
  ITL_INLINE void compare(Track<kColumns>& track, const StateSpace& model, Index step,
                          const double* measurement) {
    const double* state = track.belief.state();
    if (!is_plain() && !model.observe && !model.residual) {
      bool any_first = false;
      for (Index i = 0; i < sensors_; ++i) any_first |= is_first(track, measurement, i);
      if (any_first) move_origin(track, measurement);
    }
    if (model.observe) {
      model.observe(step, state, expected_.data(), jacobian_.data());
      load_rows(jacobian_.data());
    } else {
      for (Index i = 0; i < sensors_; ++i) expected_[i] = shape_.inner(row(i), state);
    }
    if (model.residual) model.residual(step, expected_.data());
    for (Index i = 0; i < sensors_; ++i) {
      Innovation& innovation = track.innovations[i];
      const bool stale =
          track.records[i].repeats.is_frozen() && has_stand_in(track, measurement, i);
      innovation = {!std::isnan(measurement[i]) && !stale};
      if (stale) track.records[i].surprises = 0;
      if (!innovation.present) continue;
      innovation.value = model.residual ? expected_[i] : measurement[i] - expected_[i];
      innovation.noise = noise_of(i);
      innovation.weight = 1;
      if (is_plain()) continue;
      innovation.variance = track.belief.variance_along(row(i), reach_.data());
      const double squared = innovation.value * innovation.value;
      if (track.kernels.seen(i) < static_cast<double>(shape_.size) &&
          innovation.variance > kVague * innovation.noise && squared < kHeld * innovation.noise) {
        innovation.variance = std::max(innovation.variance, squared);
      }
      innovation.after_gap = !width_ && track.records[i].follows_gap(innovation);
      track.records[i].note(innovation);
    }
  }

  // Each sensor is weighed against the prediction alone, so a bad one cannot discredit the others.
  // Where the prediction is too unsure to judge, as at the start, they also judge each other.
  ITL_INLINE void correct(Track<kColumns>& track) {
    if (!is_plain()) track.kernels.weigh(track.innovations, fits_);
    if (width_ && !is_plain()) apply_width(track.innovations);
    const bool compares = !width_ && sensors_ > 1 && is_unsure(track);
    if (compares) prediction_ = track.belief;
    for (;;) {
      take_all(track);
      if (!(compares && drop_contradicted(track))) break;
      track.belief = *prediction_;
    }
    double* state = track.belief.state();
    for (Index i = 0; i < shape_.columns(); i += kLanes) {
      simd::store(state + i, simd::load(state + i) + simd::load(change_.data() + i));
    }
    if (!track.belief.settle(kept_)) {
      throw std::range_error(
          "the state or its covariance grew beyond the range of float64: check that the "
          "measurements observe every state that the transition makes grow");
    }
  }

  // Widens a prediction to cover the surprises of the sensors with at most `limit` confirmations,
  // and returns how many confirmations that gives up. Parts of the model that have nothing to do
  // with those sensors, such as another axis, keep what they know.
  double widen(Track<kColumns>& track, double limit) {
    double factor = 1;
    std::vector<Index> read;
    for (Index i = 0; i < sensors_; ++i) {
      const Innovation& seen = track.innovations[i];
      Record& record = track.records[i];
      if (record.surprises == 0 || record.confirmations > limit) continue;
      record.surprises = record.age = 0;
      if (seen.variance > 0)
        factor = std::max(factor, kCover * seen.value * seen.value / seen.variance);
      list_states(i, read);
    }
    const std::vector<bool> widened = track.belief.linked(read, transition_.data());
    track.belief.inflate(factor, widened);
    double lost = 0;
    for (Index i = 0; i < sensors_; ++i) {
      if (reads_any(i, widened)) lost += track.records[i].confirmations;
    }
    return lost;
  }

  // Of the track last corrected.
  double log_likelihood(const Track<kColumns>& track) const {
    return track.kernels.log_likelihood(track.innovations, fits_);
  }

 private:
  // In a sensor's variances. A start this vague stands for an infinite one, so it covers any of the
  // sensor's first readings that float64 can hold to the sensor's precision.
  static constexpr double kVague = 1e6, kHeld = 1e32;
  static constexpr double kCover = 100;       // A widened variance over the squared surprise.
  static constexpr double kAlike = 0.9;       // A correlation between two predictions.
  static constexpr double kContradicted = 5;  // Deviations of a sensor's weighed noise.

  bool is_plain() const { return width_ == kInfinity; }
  double* row(Index sensor) { return rows_.data() + sensor * shape_.stride(); }
  double noise_of(Index sensor) const { return noise_[sensor * (sensors_ + 1)]; }
  static bool is_used(const Innovation& seen) {
    return seen.present && seen.noise * seen.inflation < kInfinity;
  }

  // Appends the states that a sensor reads.
  void list_states(Index sensor, std::vector<Index>& states) {
    for (Index j = 0; j < shape_.size; ++j) {
      if (row(sensor)[j] != 0) states.push_back(j);
    }
  }

  bool reads_any(Index sensor, const std::vector<bool>& states) {
    for (Index j = 0; j < shape_.size; ++j) {
      if (states[j] && row(sensor)[j] != 0) return true;
    }
    return false;
  }

  static bool is_first(const Track<kColumns>& track, const double* measurement, Index sensor) {
    return track.kernels.seen(sensor) == 0 && !std::isnan(measurement[sensor]);
  }

  // A vague start still pulls a little towards its state, which tells if the first readings are
  // very far away. So the states that nothing has informed yet move to those readings first. Of
  // sensors that read the same thing, the nearest decides.
  [[gnu::noinline]] void move_origin(Track<kColumns>& track, const double* measurement) {
    std::vector<Index> known;
    for (Index i = 0; i < sensors_; ++i) {
      if (track.kernels.seen(i) > 0) list_states(i, known);
    }
    const std::vector<bool> informed = track.belief.linked(known, transition_.data());
    double* state = track.belief.state();
    const auto miss = [&](Index i) { return measurement[i] - shape_.inner(row(i), state); };
    std::vector<std::pair<double, Index>> distances;
    bool far = false;
    for (Index i = 0; i < sensors_; ++i) {
      if (!is_first(track, measurement, i) || reads_any(i, informed)) continue;
      const double variance = track.belief.variance_along(row(i), reach_.data());
      const double squared = miss(i) * miss(i);
      if (!(variance > kVague * noise_of(i) && squared < kHeld * noise_of(i))) continue;
      distances.emplace_back(squared / variance, i);
      far |= squared > variance;
    }
    if (!far) return;
    std::sort(distances.begin(), distances.end());
    Belief<kColumns> free = track.belief;
    free.keep_diagonal();
    for (const auto& [distance, i] : distances) {
      const double whole = track.belief.variance_along(row(i), reach_.data());
      const double variance = free.variance_along(row(i), reach_.data());
      if (variance * kVague < whole) continue;
      const double amount = miss(i) / variance;
      for (Index j = 0; j < shape_.size; ++j) state[j] += amount * reach_[j];
      free.narrow(reach_.data(), 1 / variance);
    }
  }

  // Whether a sensor that is not frozen reads much the same thing. With none, the target may as
  // well have stopped.
  [[gnu::noinline]] bool has_stand_in(const Track<kColumns>& track, const double* measurement,
                                      Index sensor) {
    const double own = track.belief.variance_along(row(sensor), reach_.data());
    for (Index i = 0; i < sensors_; ++i) {
      if (std::isnan(measurement[i]) || track.records[i].repeats.is_frozen()) continue;
      const double other = track.belief.variance_along(row(i), reach_.data());
      const double shared = shape_.inner(row(sensor), reach_.data());
      if (std::abs(shared) > kAlike * std::sqrt(own) * std::sqrt(other)) return true;
    }
    return false;
  }

  void load_rows(const double* rows) {
    for (Index i = 0; i < sensors_; ++i) std::copy_n(rows + i * shape_.size, shape_.size, row(i));
  }

  void load_noise(const double* noise) {
    noise_.assign(noise, noise + sensors_ * sensors_);
    correlated_ = std::count(noise_.begin(), noise_.end(), 0.0) < sensors_ * (sensors_ - 1);
  }

  void apply_width(std::vector<Innovation>& innovations) const {
    for (Innovation& seen : innovations) {
      if (!seen.present) continue;
      const double z = seen.value / std::sqrt(seen.variance + seen.noise) / *width_;
      seen.weight = std::exp(-0.5 * z * z);
      seen.inflation = 1 / seen.weight;
      seen.doubt = 0;
    }
  }

  static bool is_unsure(const Track<kColumns>& track) {
    return std::any_of(track.innovations.begin(), track.innovations.end(),
                       [](const Innovation& seen) { return seen.is_unsure(); });
  }

  // Gives up the sensor that the corrected state fits worst, and says whether one fitted so badly.
  bool drop_contradicted(Track<kColumns>& track) {
    Index worst = -1;
    double most = kContradicted * kContradicted;
    for (Index i = 0; i < sensors_; ++i) {
      const Innovation& seen = track.innovations[i];
      if (!is_used(seen)) continue;
      const double left = seen.value - shape_.inner(row(i), change_.data());
      const double misfit = left * left / (seen.noise * seen.inflation);
      // A vague start leaves a trace of any innovation.
      if (misfit <= most || std::abs(left) * kVague < std::abs(seen.value)) continue;
      most = misfit;
      worst = i;
    }
    if (worst < 0) return false;
    track.innovations[worst].weight = 0;
    track.innovations[worst].inflation = kInfinity;
    track.records[worst].surprises = std::max(track.records[worst].surprises, 1.0);
    return true;
  }

  // Narrows the covariance, and sets the state's change.
  ITL_INLINE void take_all(Track<kColumns>& track) {
    std::fill_n(change_.begin(), shape_.stride(), 0.0);
    kept_ = 1;
    if (correlated_) {
      take_correlated(track);
    } else {
      for (Index i = 0; i < sensors_; ++i) {
        const Innovation& seen = track.innovations[i];
        if (is_used(seen))
          take(track.belief, row(i), seen.value, seen.noise * seen.inflation, seen.doubt);
      }
    }
  }

  // One scalar measurement, whose innovation is from the predicted state.
  ITL_INLINE void take(Belief<kColumns>& belief, const double* row, double innovation, double noise,
                       double doubt) {
    const double finest = belief.finest_noise(row);
    const double gain = 1 / (belief.variance_along(row, reach_.data()) + std::max(noise, finest));
    const double left = innovation - shape_.inner(row, change_.data());
    for (Index i = 0; i < shape_.columns(); i += kLanes) {
      const Vec step = gain * simd::load(reach_.data() + i) * left;
      simd::store(change_.data() + i, simd::load(change_.data() + i) + step);
    }
    belief.narrow(reach_.data(), gain - doubt);
    kept_ = std::min(kept_, noise < finest ? 0 : noise * gain);
  }

  // An outlier adds to its own sensor's variance, and to no covariance. Elimination on the result
  // turns the sensors into independent ones.
  void take_correlated(Track<kColumns>& track) {
    const Index m = sensors_, stride = shape_.stride();
    left_noise_ = noise_;
    left_rows_ = rows_;
    for (Index i = 0; i < m; ++i) {
      left_noise_[i * (m + 1)] *= track.innovations[i].inflation;
      expected_[i] = track.innovations[i].value;
    }
    for (Index i = 0; i < m; ++i) {
      if (!is_used(track.innovations[i])) continue;
      const double noise = std::max(left_noise_[i * (m + 1)], 1e-16 * track.innovations[i].noise);
      const double* pivot = left_rows_.data() + i * stride;
      take(track.belief, pivot, expected_[i], noise, track.innovations[i].doubt);
      for (Index j = i + 1; j < m; ++j) {
        const double share = left_noise_[i * m + j] / noise;
        expected_[j] -= share * expected_[i];
        for (Index l = 0; l < stride; ++l) left_rows_[j * stride + l] -= share * pivot[l];
        for (Index l = j; l < m; ++l) left_noise_[j * m + l] -= share * left_noise_[i * m + l];
      }
    }
  }

  Padded<kColumns> shape_;
  Index sensors_;
  std::optional<double> width_;
  Buffer<double> transition_, process_noise_, product_;
  Buffer<double> rows_, left_rows_;
  Vector noise_, left_noise_;
  bool correlated_ = false;
  double kept_ = 1;
  std::optional<Belief<kColumns>> prediction_;
  Buffer<double> reach_, change_;
  Vector jacobian_, expected_;
  std::vector<KernelMixture::Fit> fits_;
};

}  // namespace itl::streams
