#include "streams/kalman/plain.hpp"

#include "streams/kalman/belief.hpp"
#include "streams/kalman/log_product.hpp"
#include "streams/kalman/smoother.hpp"

namespace itl::streams::kalman {
namespace {

// A fixed width takes a true jump for outliers, and could do so for ever. So the covariance is
// reset when a sensor has missed this many times in a row, while its prediction grew less sure.
constexpr double kMostMisses = 12;
constexpr double kMiss = 3;  // Deviations.

template <Index kColumns>
class PlainFilter final : public Filter {
 public:
  PlainFilter(const Start& start, double width)
      : Filter(start),
        shape_{start.states},
        width_(width),
        now_{{shape_, start.state, start.covariance},
             Vector(sensors()),
             Vector(sensors()),
             Vector(sensors())},
        backup_(now_),
        transition_(shape_.matrix()),
        process_noise_(transition_),
        product_(transition_),
        rows_(sensors() * shape_.stride(), 0.0),
        reach_(shape_.vector()),
        change_(reach_),
        jacobian_(std::max(states(), sensors()) * states()),
        innovations_(sensors()),
        variances_(sensors()) {}

  std::unique_ptr<Filter> clone() const override { return std::make_unique<PlainFilter>(*this); }

  void exchange(Archive& archive) override {
    archive.field("steps", steps_taken_, Index{1} << 53);
    now_.belief.exchange(archive);
    exchange_weights(archive, now_.weights);
    if (width_ == kInfinity) return;
    archive.field("misses", now_.misses.data(), sensors());
    archive.field("spreads", now_.spreads.data(), sensors());
  }

  void read(const Steps& steps, Index step) const override {
    const Steps one = steps.from(step, states(), sensors());
    now_.belief.read(one.state, one.covariance);
    for (Index i = 0; one.weight && i < sensors(); ++i) one.weight[i] = now_.weights[i];
  }

  // With hindsight, a reset belongs at the first of the misses that called for it.
  double smooth(const StateSpace& given, const Steps& steps, Context& context) override {
    StateSpace model = completed(given);
    Vector resets(steps.count * states());
    back_up();
    resets_ = resets.data();
    double log_likelihood = run(model, steps, context);
    resets_ = nullptr;
    if (largest_magnitude(resets) > 0) {
      roll_back();
      model.widening = {resets.data(), states()};
      log_likelihood = run(model, steps, context);
    }
    std::copy(resets.begin(), resets.end(), steps.widening);
    smooth_backwards(model, steps, states(), resets, context);
    return log_likelihood;
  }

 private:
  struct Memory {
    Belief<kColumns> belief;
    Vector weights, misses, spreads;  // The last is the variance of each sensor's prediction.
  };

  void back_up() override { backup_ = now_; }
  void roll_back() override { now_ = backup_; }

  double take_log_likelihood() override {
    return -0.5 * (std::exchange(deviance_, 0) + determinant_.take());
  }

  void load(const StateSpace& model, Index step) override {
    const Index m = sensors();
    if (model.transition.changes_at(step)) shape_.load(model.transition[step], transition_);
    if (model.process_factor.data) {
      shape_.load(model.process_noise[step], process_noise_, *model.process_factor[step]);
    } else if (model.process_noise.changes_at(step)) {
      shape_.load(model.process_noise[step], process_noise_);
    }
    if (model.observation.changes_at(step)) load_rows(model.observation[step]);
    if (model.observation_noise.changes_at(step)) {
      noise_.assign(model.observation_noise[step], model.observation_noise[step] + m * m);
      correlated_ = std::count(noise_.begin(), noise_.end(), 0.0) < m * (m - 1);
    }
  }

  void load_rows(const double* rows) {
    for (Index i = 0; i < sensors(); ++i) std::copy_n(rows + i * states(), states(), row(i));
  }

  void advance(const StateSpace& model, const Steps& steps, Index step) override {
    predict(model, step);
    compare(model, step, steps.readings + step * sensors());
    if (width_ < kInfinity) weigh(steps, step);
    std::fill_n(change_.begin(), shape_.stride(), 0.0);
    kept_ = 1;
    if (correlated_) take_correlated();
    for (Index i = 0; !correlated_ && i < sensors(); ++i) {
      if (variances_[i] < kInfinity) take(row(i), innovations_[i], variances_[i]);
    }
    double* state = now_.belief.state();
    for (Index i = 0; i < shape_.columns(); i += kLanes) {
      simd::store(state + i, simd::load(state + i) + simd::load(change_.data() + i));
    }
    if (!now_.belief.settle(kept_)) overflow();
  }

  ITL_INLINE void predict(const StateSpace& model, Index step) {
    double* state = now_.belief.state();
    if (model.move) {
      model.move(step, state, state, jacobian_.data());
      shape_.load(jacobian_.data(), transition_);
    } else {
      shape_.apply(transition_.data(), state, reach_.data());
      std::copy_n(reach_.begin(), shape_.columns(), state);
    }
    for (Index i = 0; model.shift.data && i < states(); ++i) state[i] += model.shift[step][i];
    now_.belief.spread(transition_.data(), process_noise_.data(), product_.data());
    if (model.widening.data) now_.belief.widen(model.widening[step]);
  }

  // Sets each sensor's innovation and noise variance, which is infinite if it is missing.
  ITL_INLINE void compare(const StateSpace& model, Index step, const double* readings) {
    const double* state = now_.belief.state();
    if (model.observe) {
      model.observe(step, state, innovations_.data(), jacobian_.data());
      load_rows(jacobian_.data());
    } else {
      for (Index i = 0; i < sensors(); ++i) innovations_[i] = shape_.inner(row(i), state);
    }
    if (model.residual) model.residual(step, readings, innovations_.data());
    for (Index i = 0; i < sensors(); ++i) {
      const bool missing = std::isnan(readings[i]);
      if (!model.residual) innovations_[i] = readings[i] - innovations_[i];
      now_.weights[i] = missing ? readings[i] : 1;
      variances_[i] = missing ? kInfinity : noise_[i * (sensors() + 1)];
      if (model.inflation.data) variances_[i] *= model.inflation[step][i];
    }
  }

  void weigh(const Steps& steps, Index step) {
    for (Index i = 0; i < sensors(); ++i) {
      if (variances_[i] == kInfinity) continue;
      const double spread = now_.belief.variance_along(row(i), reach_.data());
      const double distance = std::abs(innovations_[i]) / std::sqrt(spread + variances_[i]);
      const bool lost = distance > kMiss && (now_.misses[i] == 0 || spread > now_.spreads[i]);
      now_.spreads[i] = spread;
      now_.misses[i] = lost ? now_.misses[i] + 1 : 0;
      if (now_.misses[i] < kMostMisses && !(lost && spread > kDiffuse * variances_[i])) continue;
      const Vector factors(states(), std::min(kDiffuse * distance * distance, kLargestWidening));
      now_.belief.widen(factors.data());
      Index first = step;
      for (double left = now_.misses[i]; left > 1 && first > 0;) {
        left -= !std::isnan(steps.readings[--first * sensors() + i]);
      }
      if (resets_) std::copy(factors.begin(), factors.end(), resets_ + first * states());
      now_.misses[i] = 0;
    }
    for (Index i = 0; i < sensors(); ++i) {
      if (variances_[i] == kInfinity) continue;
      const double spread = now_.belief.variance_along(row(i), reach_.data());
      const double distance = innovations_[i] / std::sqrt(spread + variances_[i]) / width_;
      now_.weights[i] = std::exp(-0.5 * distance * distance);
      variances_[i] /= now_.weights[i];
    }
  }

  // One scalar reading, whose innovation is from the predicted state.
  ITL_INLINE void take(const double* row, double innovation, double noise) {
    const double finest = now_.belief.finest_noise(row);
    const double variance =
        now_.belief.variance_along(row, reach_.data()) + std::max(noise, finest);
    const double gain = 1 / variance, left = innovation - shape_.inner(row, change_.data());
    for (Index i = 0; i < shape_.columns(); i += kLanes) {
      const Vec step = gain * simd::load(reach_.data() + i) * left;
      simd::store(change_.data() + i, simd::load(change_.data() + i) + step);
    }
    now_.belief.narrow(reach_.data(), gain);
    kept_ = std::min(kept_, noise < finest ? 0 : noise * gain);
    deviance_ += left * gain * left + 2 * kLogSqrt2Pi;
    determinant_.multiply(variance);
  }

  // An outlier adds to its own sensor's variance, and to no covariance. Elimination on the result
  // turns the sensors into independent ones.
  void take_correlated() {
    const Index m = sensors(), stride = shape_.stride();
    left_noise_ = noise_;
    left_rows_ = rows_;
    for (Index i = 0; i < m; ++i) left_noise_[i * (m + 1)] = variances_[i];
    for (Index i = 0; i < m; ++i) {
      if (variances_[i] == kInfinity) continue;
      const double noise = std::max(left_noise_[i * (m + 1)], 1e-16 * noise_[i * (m + 1)]);
      const double* pivot = left_rows_.data() + i * stride;
      take(pivot, innovations_[i], noise);
      for (Index j = i + 1; j < m; ++j) {
        const double share = left_noise_[i * m + j] / noise;
        innovations_[j] -= share * innovations_[i];
        for (Index l = 0; l < stride; ++l) left_rows_[j * stride + l] -= share * pivot[l];
        for (Index l = j; l < m; ++l) left_noise_[j * m + l] -= share * left_noise_[i * m + l];
      }
    }
  }

  double* row(Index sensor) { return rows_.data() + sensor * shape_.stride(); }

  Padded<kColumns> shape_;
  double width_;
  Memory now_, backup_;
  double deviance_ = 0;  // −2 log-likelihood = deviance + log determinant.
  LogProduct determinant_;
  double* resets_ = nullptr;

  // One step's matrices in padded form, and scratch space.
  Buffer<double> transition_, process_noise_, product_, rows_, left_rows_, reach_, change_;
  Vector noise_, left_noise_, jacobian_, innovations_, variances_;
  bool correlated_ = false;
  double kept_ = 1;
};

}  // namespace

std::unique_ptr<Filter> plain_filter(const Start& start, double width) {
  if (start.states <= 4) return std::make_unique<PlainFilter<4>>(start, width);
  if (start.states <= 8) return std::make_unique<PlainFilter<8>>(start, width);
  if (start.states <= 12) return std::make_unique<PlainFilter<12>>(start, width);
  return std::make_unique<PlainFilter<0>>(start, width);
}

}  // namespace itl::streams::kalman
