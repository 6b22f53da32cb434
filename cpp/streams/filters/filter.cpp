// The one loop that every filter runs: it makes regressors, and hands them to a learner.
#include <cmath>

#include "streams/filters/criteria.hpp"
#include "streams/filters/delay_line.hpp"
#include "streams/filters/fixed_learner.hpp"
#include "streams/filters/gradient_rule.hpp"
#include "streams/filters/kernel_filter.hpp"
#include "streams/filters/recursive_rule.hpp"
#include "streams/filters/tuned_learner.hpp"
#include "streams/streams.hpp"

namespace itl::streams {
namespace {

// Complex weights are learnt as real ones. Each part of the output is their inner product with one
// of two orthogonal rows, so a step on each in turn is the complex step.
void row_of_part(const double* regressor, Index size, Index part, double* row) {
  for (Index i = 0; i < size; i += 2) {
    row[i] = regressor[i + part];
    row[i + 1] = part == 0 ? -regressor[i + 1] : regressor[i];
  }
}

template <class Learner>
class AdaptiveFilter final : public DelayLine {
 public:
  explicit AdaptiveFilter(const FilterSettings& settings)
      : DelayLine(settings),
        learner_(settings),
        rows_(settings.layout.complex ? 2 * size_ : 0, 0.0) {}

  std::unique_ptr<Filter> clone() const override { return std::make_unique<AdaptiveFilter>(*this); }
  double width() const override { return learner_.width(); }
  void set_weights(const double* weights) override { learner_.set_weights(weights); }

  void read_weights(double* weights) const override {
    for (Index i = 0; i < size_; i += kLanes) {
      simd::store_first(weights + i, learner_.weights_at(i), size_ - i);
    }
  }

  void apply(const double* regressor, double* output) override {
    for (Index part = 0; part < layout().parts(); ++part) {
      if (layout().complex) row_of_part(regressor, size_, part, rows_.data());
      const double* row = layout().complex ? rows_.data() : regressor;
      Vec total{};
      for_each_vector(size_,
                      [&](Index i, auto load) { total += learner_.weights_at(i) * load(row); });
      output[part] = simd::sum(total);
    }
  }

  void exchange(Archive& archive) override {
    archive.field("history", history_.data(), size_);
    learner_.exchange(archive);
  }

  // With every number of a moderate size, no product of them can overflow.
  bool is_safe(const Block& block) override {
    constexpr double kModerate = 1e40;
    const double* regressor = regressors_of(block, 0, 1, history_).first;
    const double energy = inner(regressor, regressor, size_);
    double output[2];
    apply(regressor, output);
    bool safe = energy < kModerate * kModerate &&
                (energy == 0 || energy * kModerate * kModerate > 1) &&
                settings_.rule.step.value_or(1) < kModerate;
    for (Index part = 0; part < layout().parts(); ++part) {
      const double desired = std::isnan(block.desired[part]) ? 0 : block.desired[part];
      safe = safe && std::abs(output[part]) + std::abs(desired) < kModerate &&
             learner_.is_safe(output[part], desired);
    }
    return safe;
  }

  void run(const Block& block, Context* context) override {
    for_each_stretch(block, context, history_, [&](Index begin, Index count, Regressors x) {
      layout().complex ? run_stretch<2>(block, begin, count, x)
                       : run_stretch<1>(block, begin, count, x);
    });
    Vec zeros_if_finite{};
    for (Index i = 0; i < size_; i += kLanes) zeros_if_finite += 0.0 * learner_.weights_at(i);
    if (simd::sum(zeros_if_finite) != 0) report_divergence(learner_.overshot());
  }

 private:
  template <Index kParts>
  void run_stretch(const Block& block, Index begin, Index count, Regressors regressors) {
    auto carried = learner_.resume();
    const double* previous = history_.data();
    for (Index n = begin; n < begin + count; ++n) {
      const double* regressor = regressors[n - begin];
      const double* desired = block.desired + n * kParts;
      double *output = block.output + n * kParts, *error = block.error + n * kParts;
      const bool adapt = !block.adapt || block.adapt[n];
      const bool missing = !adapt && (std::isnan(desired[0]) || std::isnan(desired[kParts - 1]));
      double size = 0;
      for (Index part = 0; part < kParts; ++part) {
        Sample sample{regressor, previous, desired[part], adapt, part == 0};
        if constexpr (kParts == 2) {
          sample.regressor = &rows_[part * size_];
          sample.previous = nullptr;
          if (part == 0) row_of_part(regressor, size_, 0, rows_.data());
        }
        learner_.predict(sample, carried);
        sample.error = sample.desired - sample.output;
        if (part == 0) {
          output[0] = sample.output;
          error[0] = sample.error;
          size = std::abs(sample.error);
        }
        // Both parts of the output come from the weights before either is learnt from.
        if (kParts == 2 && part == 0) {
          row_of_part(regressor, size_, 1, &rows_[size_]);
          output[1] = learner_.output_for(&rows_[size_]);
          error[1] = desired[1] - output[1];
          size = std::hypot(error[0], error[1]);
        }
        sample.size = size;
        const double largest = missing ? std::abs(sample.output) : size;
        if (!(largest <= kLargestWidth && sample.energy < kInfinity)) {
          report_divergence(learner_.overshot());
        }
        missing ? learner_.skip(sample, carried) : learner_.learn(sample, carried);
      }
      block.width[n] = learner_.width();
      previous = regressor;
    }
    learner_.suspend(carried);
  }

  Learner learner_;
  Buffer<double> rows_;  // Scratch: those of a complex sample.
};

template <class Criterion, class Rule, class Covariance>
std::unique_ptr<Filter> combine(const FilterSettings& settings) {
  if (settings.rule.tunes_itself()) {
    return std::make_unique<AdaptiveFilter<TunedLearner<Covariance, Criterion>>>(settings);
  }
  return std::make_unique<AdaptiveFilter<FixedLearner<Rule, Criterion>>>(settings);
}

}  // namespace

std::unique_ptr<Filter> make_filter(const FilterSettings& settings) {
  if (settings.nonlinear) return make_kernel_filter(settings);
  const bool squared = settings.criterion.width == kInfinity;
  if (settings.rule.recursive) {
    return squared ? combine<SquaredError, RecursiveRule, FullCovariance>(settings)
                   : combine<Correntropy, RecursiveRule, FullCovariance>(settings);
  }
  if (squared) return combine<SquaredError, GradientRule, DiagonalCovariance>(settings);
  return settings.criterion.window
             ? combine<ErrorEntropy, GradientRule, DiagonalCovariance>(settings)
             : combine<Correntropy, GradientRule, DiagonalCovariance>(settings);
}

}  // namespace itl::streams
