// The classical recursions, with a given step or forgetting: weights += amount × direction.
#pragma once

#include "streams/filters/burn_in.hpp"
#include "streams/filters/divergence.hpp"
#include "streams/streams.hpp"

namespace itl::streams {

// A learner takes each sample in two calls, `predict` and then `learn` or `skip`, between a
// `resume` and a `suspend`. What it passes from call to call may point into the samples.
template <class Rule, class Criterion>
class FixedLearner {
 public:
  explicit FixedLearner(const FilterSettings& settings)
      : size_(settings.layout.size()),
        unit_free_(settings.rule.recursive ? !settings.rule.regularization
                                           : settings.rule.normalize),
        rule_(settings),
        criterion_(settings),
        weights_(round_up(size_, kMaxLanes), 0.0),
        direction_(weights_) {}

  double width() const { return criterion_.width(); }
  bool overshot() const { return divergence_.overshot(); }
  bool is_safe(double output, double desired) const { return divergence_.is_far(output, desired); }

  Vec weights_at(Index i) const {
    return simd::load(weights_.data() + i) + amount_ * simd::load(direction_.data() + i);
  }

  void set_weights(const double* weights) {
    std::copy_n(weights, size_, weights_.begin());
    amount_ = 0;
    burn_in_.pass();
    divergence_.accept_given_weights();
  }

  Correction resume() const { return {direction_.data(), amount_, false}; }

  void suspend(const Correction& last) {
    amount_ = last.amount;
    std::copy_n(last.direction, size_, direction_.begin());
  }

  // Applies the last sample's correction, and predicts with the result, in one pass. The output is
  // old weights · x + amount × direction · x: these sums need not wait for `amount`, so the CPU
  // works on them while it is still evaluating the last sample's kernel.
  ITL_INLINE void predict(Sample& sample, const Correction& last) {
    Vec stale{}, overlap{}, energy{};
    double* weights = weights_.data();
    for_each_vector(size_, [&](Index i, auto load) {
      const Vec x = load(sample.regressor), direction = load(last.direction);
      const Vec old = simd::load(weights + i);
      stale += old * x;
      overlap += direction * x;
      energy += x * x;
      simd::store(weights + i, old + last.amount * direction);
    });
    sample.output = simd::sum(stale) + last.amount * simd::sum(overlap);
    sample.energy = simd::sum(energy);
    const double factor = burn_in_.restraint(sample);
    if (factor == 1 || !unit_free_ || overshot()) return;
    for (double& weight : weights_) weight *= factor;
    sample.output *= factor;
  }

  // Between `predict` and `learn` only.
  double output_for(const double* regressor) const {
    return inner(weights_.data(), regressor, size_);
  }

  ITL_INLINE void skip(const Sample& sample, Correction& last) {
    last = {sample.regressor, 0, false};
  }

  ITL_INLINE void learn(const Sample& sample, Correction& last) {
    const Pull pull = criterion_.pull(sample, weights_.data());
    last = sample.adapt ? rule_.correct(sample, pull) : Correction{sample.regressor, 0, false};
    burn_in_.count_agreement(sample);
    divergence_.check(sample, burn_in_.passed(), last.overshoots);
  }

  void exchange(Archive& archive) {
    archive.field("weights", weights_.data(), size_);
    archive.field("direction", direction_.data(), size_);
    archive.field("amount", amount_);
    archive.part("probation", burn_in_);
    archive.part("divergence", divergence_);
    archive.part("rule", rule_);
    archive.part("criterion", criterion_);
  }

 private:
  Index size_;
  bool unit_free_;  // Otherwise the rule is the textbook's, to the letter.
  Rule rule_;
  Criterion criterion_;
  // The filter's weights are weights_ + amount_ × direction_.
  Buffer<double> weights_;
  Buffer<double> direction_;
  double amount_ = 0;
  BurnIn burn_in_;
  Divergence divergence_;
};

}  // namespace itl::streams
