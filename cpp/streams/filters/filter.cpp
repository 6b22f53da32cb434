// The one loop that every filter runs.
#include <cmath>
#include <stdexcept>

#include "streams/filters/criteria.hpp"
#include "streams/filters/gradient_rule.hpp"
#include "streams/filters/recursive_rule.hpp"
#include "streams/filters/watch.hpp"
#include "streams/streams.hpp"

namespace itl::streams {
namespace {

[[noreturn]] void fail(bool overshot) {
  throw std::range_error(
      overshot ? "the filter diverged: its step is too large for this input. Lower the step; with "
                 "normalize=True, steps below 1 are stable at any signal level"
               : "the filter diverged beyond the range of float64: keep the signals within 1e150");
}

struct Prediction {
  double output;
  double energy;
};

// Applies the last sample's correction to `weights`, and predicts with the result, in one pass.
// The output is old weights · x + amount × direction · x: these sums need not wait for `amount`, so
// the CPU works on them while it is still evaluating the last sample's kernel.
ITL_INLINE Prediction advance(double* weights, Index taps, const Correction& last,
                              const double* regressor) {
  Vec stale{}, overlap{}, energy{};
  for_each_vector(taps, [&](Index i, auto load) {
    const Vec x = load(regressor), direction = load(last.direction), old = simd::load(weights + i);
    stale += old * x;
    overlap += direction * x;
    energy += x * x;
    simd::store(weights + i, old + last.amount * direction);
  });
  return {simd::sum(stale) + last.amount * simd::sum(overlap), simd::sum(energy)};
}

template <class Rule, class Criterion>
class AdaptiveFilter final : public Filter {
 public:
  AdaptiveFilter(Index taps, const RuleSettings& rule, const CriterionSettings& criterion)
      : taps_(taps),
        stretch_(std::clamp<Index>(
            (Index{1} << 22) / taps / (rule.forgetting ? taps : criterion.window.value_or(1)), 1,
            1024)),
        unit_free_(rule.forgetting ? !rule.regularization : rule.normalize),
        rule_(taps, rule),
        criterion_(taps, criterion),
        weights_(round_up(taps, kMaxLanes), 0.0),
        direction_(weights_),
        history_(weights_) {}

  std::unique_ptr<Filter> clone() const override { return std::make_unique<AdaptiveFilter>(*this); }
  Index taps() const override { return taps_; }
  double width() const override { return criterion_.width(); }

  void exchange(Archive& archive) override {
    archive.field("weights", weights_.data(), taps_);
    archive.field("direction", direction_.data(), taps_);
    archive.field("history", history_.data(), taps_);
    archive.field("amount", amount_);
    archive.part("watch", watch_);
    archive.part("rule", rule_);
    archive.part("criterion", criterion_);
  }

  void read_weights(double* weights) const override {
    for (Index i = 0; i < taps_; i += kLanes)
      simd::store_first(weights + i, corrected(i), taps_ - i);
  }

  void set_weights(const double* weights) override {
    std::copy_n(weights, taps_, weights_.begin());
    amount_ = 0;
    watch_.accept_given_weights();
  }

  void run(const Block& block, Context& context) override {
    // A stretch of the signal, newest first, then the samples before it: each regressor is a slice.
    Buffer<double> line(block.rows ? 0 : std::min(stretch_, block.count) + taps_);
    for (Index begin = 0; begin < block.count; begin += stretch_) {
      if (begin > 0) context.checkpoint();
      const Index count = std::min(stretch_, block.count - begin);
      if (!block.rows) {
        std::reverse_copy(block.input + begin, block.input + begin + count, line.begin());
        std::copy_n(history_.begin(), taps_, line.begin() + count);
      }
      run_stretch(block, begin, count, block.rows ? block.input + begin * taps_ : &line[count - 1],
                  block.rows ? taps_ : -1);
    }
    Vec zeros_if_finite{};
    for (Index i = 0; i < taps_; i += kLanes) zeros_if_finite += 0.0 * corrected(i);
    if (simd::sum(zeros_if_finite) != 0) fail(watch_.overshot());
  }

 private:
  Vec corrected(Index i) const {
    return simd::load(weights_.data() + i) + amount_ * simd::load(direction_.data() + i);
  }

  void run_stretch(const Block& block, Index begin, Index count, const double* first_regressor,
                   Index stride) {
    Correction last{direction_.data(), amount_, false};
    for (Index n = begin; n < begin + count; ++n) {
      const double* regressor = first_regressor + (n - begin) * stride;
      auto [output, energy] = advance(weights_.data(), taps_, last, regressor);
      const double desired = block.desired[n];
      const bool adapt = !block.adapt || block.adapt[n];
      if (unit_free_ && adapt && watch_.fitted_noise(energy, desired, output)) {
        std::fill(weights_.begin(), weights_.end(), 0.0);
        output = 0;
      }
      const double error = desired - output;
      if (!(std::abs(error) <= kLargestWidth && energy < kInfinity)) fail(watch_.overshot());

      const Sample sample{regressor, energy, desired, output, error, adapt};
      const Pull pull = criterion_.pull(sample, weights_.data());
      last = adapt ? rule_.correct(sample, pull) : Correction{regressor, 0, false};
      if (watch_.diverged(sample, last.overshoots)) fail(true);
      block.output[n] = output;
      block.error[n] = error;
      block.width[n] = criterion_.width();
    }
    amount_ = last.amount;
    std::copy_n(last.direction, taps_, direction_.begin());
    std::copy_n(first_regressor + (count - 1) * stride, taps_, history_.begin());
  }

  Index taps_;
  Index stretch_;   // Samples between two looks for Ctrl-C.
  bool unit_free_;  // Otherwise the rule is the textbook's, to the letter.
  Rule rule_;
  Criterion criterion_;
  // The filter's weights are weights_ + amount_ × direction_.
  Buffer<double> weights_;
  Buffer<double> direction_;
  double amount_ = 0;
  Buffer<double> history_;  // The last regressor.
  Watch watch_;
};

template <class Rule, class Criterion>
std::unique_ptr<Filter> combine(Index taps, const RuleSettings& rule,
                                const CriterionSettings& criterion) {
  return std::make_unique<AdaptiveFilter<Rule, Criterion>>(taps, rule, criterion);
}

}  // namespace

std::unique_ptr<Filter> make_filter(Index taps, const RuleSettings& rule,
                                    const CriterionSettings& criterion) {
  const bool squared = criterion.width == kInfinity;
  if (rule.forgetting) {
    return squared ? combine<RecursiveRule, SquaredError>(taps, rule, criterion)
                   : combine<RecursiveRule, Correntropy>(taps, rule, criterion);
  }
  if (squared) return combine<GradientRule, SquaredError>(taps, rule, criterion);
  return criterion.window ? combine<GradientRule, ErrorEntropy>(taps, rule, criterion)
                          : combine<GradientRule, Correntropy>(taps, rule, criterion);
}

}  // namespace itl::streams
