// The self-tuning step: a Kalman filter of the weights, with a shadow filter to detect changes.
#pragma once

#include <cmath>

#include "streams/filters/burn_in.hpp"
#include "streams/filters/shadow_filter.hpp"

namespace itl::streams {

// The weights have the covariance s² P, and the noise has the deviation σ of the latest errors.
// With the criterion's weight k, the step is about
//
//   w += k e P x / (xᵀ P x + σ² / s²).
//
// So the weights stand still in a pause or a burst of noise, and the step falls as they settle. s
// rises only when Page's CUSUM test finds that the shadow filter's frozen weights have predicted
// new samples better. The filter then takes over the shadow's weights.
//
// It is called as a FixedLearner is.
template <class Covariance, class Criterion>
class TunedLearner {
 public:
  // What `predict` finds out for `learn`.
  struct Prediction {
    Whitened regressor;
    double shadow_output;
    double frozen_output;
  };

  explicit TunedLearner(const FilterSettings& settings)
      : size_(settings.layout.size()),
        youth_(std::max(2 * tuning::kNoiseWindow, size_)),
        covariance_(settings),
        criterion_(settings),
        weights_(round_up(size_, kMaxLanes), 0.0),
        shadow_(size_),
        holdout_(size_, settings.rule.forecasts) {}

  double width() const { return criterion_.width(); }
  bool overshot() const { return false; }
  bool is_safe(double, double) const { return true; }
  Vec weights_at(Index i) const { return simd::load(weights_.data() + i); }
  double noise() const { return noise_; }
  const double* weights() const { return weights_.data(); }

  void set_weights(const double* weights) {
    std::copy_n(weights, size_, weights_.begin());
    burn_in_.pass();
    restart();
  }

  // Carries on from a fit whose weights have the covariance noise² × root rootᵀ.
  void take_over(const double* weights, const Columns& root, double noise) {
    set_weights(weights);
    covariance_.assign(root);
    deviation_ = noise_ = usual_noise_ = noise;
    for (Index n = 0; n < tuning::kNoiseWindow; ++n) noise_level_.update(noise / 1.48);
    age_ = youth_;
  }

  Prediction resume() const { return {}; }
  void suspend(const Prediction&) {}

  ITL_INLINE void predict(Sample& sample, Prediction& prediction) {
    read(sample, prediction);
    const double factor = burn_in_.restraint(sample);
    if (factor == 1) return;
    shrink(factor);
    read(sample, prediction);
  }

  double output_for(const double* regressor) const {
    return inner(weights_.data(), regressor, size_);
  }

  void skip(const Sample&, Prediction&) { shadow_.skip(); }

  ITL_INLINE void learn(Sample& sample, Prediction& prediction) {
    const bool silent = sample.energy < kSilence;
    if (!silent) follow_noise(sample.size);
    sample.noise = noise_ * std::max(noise_level_.trust(), 1.0 / 64);
    if (silent || !sample.adapt) {
      criterion_.pull(sample, weights_.data());
      return shadow_.skip();
    }
    const bool young = age_ < youth_;
    if (young) guess_deviation(sample);

    const Variances variances = covariance_.read(sample, prediction.regressor);
    if (Covariance::kExact && !young) {
      // An error that the weights' own uncertainty explains is no impulse, as in a new column.
      sample.noise = std::max(sample.noise, deviation_ * std::sqrt(variances.own));
    }
    const Pull pull = criterion_.pull(sample, weights_.data());
    if (variances.began_on_offset) return start_from_shadow();
    const double shadow_amount =
        shadow_.amount(prediction.regressor, sample.desired, prediction.shadow_output, variances);
    if (variances.restarted) holdout_.rescale(0);
    const bool over = holdout_.add(sample, prediction.frozen_output, variances.own, noise_);
    if (!burn_in_.passed() && outgrows_prior(sample)) return shadow_.skip();
    // A criterion that also pulls on earlier samples has their energy to answer for.
    const double variance =
        variances.own * (pull.energy > sample.energy ? pull.energy / sample.energy : 1);
    const double noise = noise_ / deviation_;
    rescale(covariance_.move({prediction.regressor, pull, variance, noise * noise, weights_.data(),
                              shadow_.weights(), shadow_amount}));
    if (over) judge(holdout_.conclude());
  }

  // The parts keep the names under which they were first saved.
  void exchange(Archive& archive) {
    archive.field("weights", weights_.data(), size_);
    archive.field("deviation", deviation_);
    archive.field("noise", noise_);
    archive.field("usual_noise", usual_noise_);
    archive.field("tonality", tonality_);
    archive.field("evidence", evidence_);
    archive.field("age", age_, youth_);
    archive.field("input_level", input_level_);
    archive.field("prior", prior_);
    archive.field("largest_noise", largest_noise_);
    archive.field("mean_energy", mean_energy_);
    archive.part("noise_level", noise_level_);
    archive.part("covariance", covariance_);
    archive.part("criterion", criterion_);
    archive.part("scout", shadow_);
    archive.part("trial", holdout_);
    archive.part("probation", burn_in_);
  }

 private:
  ITL_INLINE void read(Sample& sample, Prediction& prediction) {
    const Whitened regressor = shadow_.regressor_of(sample);
    Vec output{}, energy{}, shadow{}, frozen{};
    for_each_vector(size_, [&](Index i, auto load) {
      const Vec x = load(sample.regressor);
      output += simd::load(weights_.data() + i) * x;
      energy += x * x;
      shadow += simd::load(shadow_.weights() + i) * regressor.at(load);
      frozen += simd::load(shadow_.frozen() + i) * x;
    });
    sample.output = simd::sum(output);
    sample.energy = simd::sum(energy);
    prediction = {regressor, simd::sum(shadow), simd::sum(frozen)};
  }

  void restart() {
    covariance_.restart();
    start_afresh();
  }

  // The first errors were mostly the offset's, and say nothing of the other directions. The shadow
  // has learnt the offset by now.
  [[gnu::noinline]] void start_from_shadow() {
    std::copy_n(shadow_.weights(), size_, weights_.begin());
    start_afresh();
    shadow_.forget_input();
  }

  void start_afresh() {
    shadow_.start_from(weights_);
    holdout_.restart();
    noise_level_ = {};
    evidence_ = 0;
    age_ = 0;
  }

  // An error that dips for a moment has not become quiet, and must not earn more trust.
  ITL_INLINE void follow_noise(double size) {
    const double latest = noise_level_.update(size, Criterion::kRobust);
    const double most = latest * (tuning::kChanceDip + tuning::kTonalDip * tonality_);
    usual_noise_ += (latest - usual_noise_) * (1 / tuning::kUsualMemory);
    noise_ = limited(usual_noise_, latest, most);
  }

  void shrink(double factor) {
    for (double& weight : weights_) weight *= factor;
    restart();
  }

  // The prior supposes that the input stays at its first level. If it rises before the weights have
  // proved themselves, they are shrunk as the narrower prior would have left them.
  bool outgrows_prior(const Sample& sample) {
    Vec sizes{};
    for_each_vector(size_, [&](Index, auto load) {
      sizes = simd::max(sizes, simd::abs(load(sample.regressor)));
    });
    const double level = simd::largest(sizes);
    if (level <= tuning::kOutgrown * input_level_ || holdout_.rival_predicts()) return false;
    const double ratio = std::exchange(input_level_, level) / level;
    if (age_ == 1) return false;
    shrink(ratio * ratio);
    return true;
  }

  // At first the weights are taken to be as uncertain as the errors are large.
  ITL_INLINE void guess_deviation(const Sample& sample) {
    const bool settled = ++age_ > tuning::kNoiseWindow / 4;
    largest_noise_ = settled ? std::max(largest_noise_, noise_) : noise_;
    const double energy = covariance_.energy_of(sample);
    mean_energy_ = age_ == 1 ? energy : mean_energy_ + (energy - mean_energy_) / age_;
    const double prior = largest_noise_ * Covariance::prior_per_error(mean_energy_);
    const double before = std::exchange(prior_, std::clamp(prior, kSmallestWidth, kLargestWidth));
    set_deviation(age_ == 1 ? prior_ : deviation_ / before * prior_);
  }

  void set_deviation(double value) {
    deviation_ = std::clamp(value, kSmallestWidth, kLargestWidth);
  }

  // P has been multiplied by `factor`, with no change in what is known.
  ITL_INLINE void rescale(double factor) {
    if (factor == 1) return;
    set_deviation(deviation_ / std::sqrt(factor));
    holdout_.rescale(factor);
  }

  // Page's cumulative sum of the evidence that the shadow is ahead.
  void judge(const Holdout::Verdict& verdict) {
    using namespace tuning;
    const double ratio =
        verdict.gap / (deviation_ * verdict.spread + verdict.harm + kSmallestWidth);
    const double surprise = std::log(std::clamp(ratio * ratio, 1.0, kLargestSurprise));
    const double allowance = kAllowance * verdict.predictability * surprise;
    evidence_ = std::max(0.0, evidence_ + verdict.evidence - allowance);
    // The filter's own errors count once its steps are too small to follow the noise.
    const bool still = deviation_ * verdict.spread < kStill * verdict.error;
    burn_in_.add_evidence(still ? verdict.own_merit : verdict.rival_merit);
    tonality_ = verdict.tonality;
    shadow_.heed(verdict, !Covariance::kExact);
    if (evidence_ > kEvidence + surprise) adopt(verdict);
    if (evidence_ == 0 && !(verdict.rival_error <= kLost * verdict.error)) {
      shadow_.start_from(weights_);
    }
    shadow_.freeze();
    rescale(covariance_.normalize());
  }

  // The new weights may be off by as much as they moved, or as their error, whichever is less.
  void adopt(const Holdout::Verdict& verdict) {
    std::copy_n(shadow_.weights(), size_, weights_.begin());
    const double doubt = std::min(verdict.gap, verdict.rival_error);
    set_deviation(std::max(deviation_, doubt / std::max(verdict.spread, kSmallestWidth)));
    evidence_ = tuning::kEvidenceKept;
  }

  Index size_;
  Index youth_;  // The samples that set the prior.
  Covariance covariance_;
  Criterion criterion_;
  Buffer<double> weights_;
  double deviation_ = 1;
  NoiseLevel noise_level_;
  double noise_ = 1;
  double usual_noise_ = 0;
  double tonality_ = 0;
  ShadowFilter shadow_;
  Holdout holdout_;
  double evidence_ = 0;
  Index age_ = 0;
  double input_level_ = 0;
  double prior_ = 1;
  double largest_noise_ = 0;
  double mean_energy_ = 0;
  BurnIn burn_in_;
};

}  // namespace itl::streams
