// Learning with a step that tunes itself.
#pragma once

#include <cmath>

#include "streams/filters/probation.hpp"
#include "streams/filters/scout.hpp"

namespace itl::streams {

// A Kalman filter of the weights: each sample moves them by the share of its error that their
// uncertainty explains, beside the noise of the latest errors. So they stand still in a pause or a
// burst of noise, and the step falls as they settle. The uncertainty rises only on evidence: when a
// scout's frozen weights have predicted new samples better. The filter then takes them over.
//
// It is called as a FixedLearner is.
template <class Covariance, class Criterion>
class TunedLearner {
 public:
  // What `predict` finds out for `learn`.
  struct Reading {
    Whitened regressor;
    double scout_output;
    double frozen_output;
  };

  explicit TunedLearner(const FilterSettings& settings)
      : size_(settings.layout.size()),
        youth_(std::max(2 * tuning::kNoiseWindow, size_)),
        covariance_(settings.layout),
        criterion_(settings),
        weights_(round_up(size_, kMaxLanes), 0.0),
        scout_(size_),
        trial_(size_) {}

  double width() const { return criterion_.width(); }
  bool overshot() const { return false; }
  bool is_safe(double, double) const { return true; }
  Vec weights_at(Index i) const { return simd::load(weights_.data() + i); }

  void set_weights(const double* weights) {
    std::copy_n(weights, size_, weights_.begin());
    probation_.pass();
    restart();
  }

  Reading resume() const { return {}; }
  void suspend(const Reading&) {}

  ITL_INLINE void predict(Sample& sample, Reading& reading) {
    read(sample, reading);
    const double factor = probation_.restraint(sample);
    if (factor == 1) return;
    shrink(factor);
    read(sample, reading);
  }

  double output_for(const double* regressor) const {
    return inner(weights_.data(), regressor, size_);
  }

  void skip(const Sample&, Reading&) { scout_.skip(); }

  ITL_INLINE void learn(Sample& sample, Reading& reading) {
    const bool silent = sample.energy < kSilence;
    if (!silent) follow_noise(sample.size);
    sample.noise = noise_ * std::max(noise_level_.trust(), 1.0 / 64);
    if (silent || !sample.adapt) {
      criterion_.pull(sample, weights_.data());
      return scout_.skip();
    }
    const bool young = age_ < youth_;
    if (young) guess_deviation(sample);

    const Variances variances = covariance_.read(sample, reading.regressor);
    if (Covariance::kExact && !young) {
      // An error that the weights' own uncertainty explains is no impulse, as in a new column.
      sample.noise = std::max(sample.noise, deviation_ * std::sqrt(variances.own));
    }
    const Pull pull = criterion_.pull(sample, weights_.data());
    if (variances.began_on_offset) return start_from_scout();
    const double scout_amount =
        scout_.amount(reading.regressor, sample.desired, reading.scout_output, variances);
    if (variances.restarted) trial_.rescale(0);
    const bool over = trial_.add(sample, reading.frozen_output, variances.own, noise_);
    if (!probation_.passed() && outgrows_prior(sample)) return scout_.skip();
    // A criterion that also pulls on earlier samples has their energy to answer for.
    const double variance =
        variances.own * (pull.energy > sample.energy ? pull.energy / sample.energy : 1);
    const double noise = noise_ / deviation_;
    rescale(covariance_.move({reading.regressor, pull, variance, noise * noise, weights_.data(),
                              scout_.weights(), scout_amount}));
    if (over) judge(trial_.conclude());
  }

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
    archive.part("scout", scout_);
    archive.part("trial", trial_);
    archive.part("probation", probation_);
  }

 private:
  ITL_INLINE void read(Sample& sample, Reading& reading) {
    const Whitened regressor = scout_.regressor_of(sample);
    Vec output{}, energy{}, scout{}, frozen{};
    for_each_vector(size_, [&](Index i, auto load) {
      const Vec x = load(sample.regressor);
      output += simd::load(weights_.data() + i) * x;
      energy += x * x;
      scout += simd::load(scout_.weights() + i) * regressor.at(load);
      frozen += simd::load(scout_.frozen() + i) * x;
    });
    sample.output = simd::sum(output);
    sample.energy = simd::sum(energy);
    reading = {regressor, simd::sum(scout), simd::sum(frozen)};
  }

  void restart() {
    covariance_.restart();
    start_afresh();
  }

  // The first errors were mostly the offset's, and say nothing of the other directions. The scout
  // has learnt the offset by now.
  [[gnu::noinline]] void start_from_scout() {
    std::copy_n(scout_.weights(), size_, weights_.begin());
    start_afresh();
    scout_.forget_input();
  }

  void start_afresh() {
    scout_.start_from(weights_);
    trial_.restart();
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
    if (level <= tuning::kOutgrown * input_level_ || trial_.rival_predicts()) return false;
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
    trial_.rescale(factor);
  }

  // Page's cumulative sum of the evidence that the scout is ahead.
  void judge(const Trial::Verdict& verdict) {
    using namespace tuning;
    const double ratio =
        verdict.gap / (deviation_ * verdict.spread + verdict.harm + kSmallestWidth);
    const double surprise = std::log(std::clamp(ratio * ratio, 1.0, kLargestSurprise));
    const double toll = kToll * verdict.predictability * surprise;
    evidence_ = std::max(0.0, evidence_ + verdict.evidence - toll);
    // The filter's own errors count once its steps are too small to follow the noise.
    const bool still = deviation_ * verdict.spread < kStill * verdict.error;
    probation_.add_evidence(still ? verdict.own_merit : verdict.rival_merit);
    tonality_ = verdict.tonality;
    scout_.heed(verdict, !Covariance::kExact);
    if (evidence_ > kEvidence + surprise) adopt(verdict);
    if (evidence_ == 0 && !(verdict.rival_error <= kLost * verdict.error)) {
      scout_.start_from(weights_);
    }
    scout_.freeze();
    rescale(covariance_.normalize());
  }

  // The new weights may be off by as much as they moved, or as their error, whichever is less.
  void adopt(const Trial::Verdict& verdict) {
    std::copy_n(scout_.weights(), size_, weights_.begin());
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
  Scout scout_;
  Trial trial_;
  double evidence_ = 0;
  Index age_ = 0;
  double input_level_ = 0;
  double prior_ = 1;
  double largest_noise_ = 0;
  double mean_energy_ = 0;
  Probation probation_;
};

}  // namespace itl::streams
