// The one loop that every filter runs: it makes regressors, and hands them to a learner.
#include <cmath>

#include "streams/filters/criteria.hpp"
#include "streams/filters/fixed_learner.hpp"
#include "streams/filters/gradient_rule.hpp"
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

// Regressors that follow each other at a constant distance in memory.
struct Regressors {
  const double* first;
  Index stride;

  const double* operator[](Index n) const { return first + n * stride; }
};

// Everything about a filter that does not depend on how it learns.
class DelayLine : public Filter {
 public:
  explicit DelayLine(const FilterSettings& settings)
      : settings_(settings),
        size_(settings.layout.size()),
        stretch_(std::clamp<Index>(
            (Index{1} << 22) / size_ /
                (settings.rule.recursive ? size_ : settings.criterion.window.value_or(1)),
            1, 1024)),
        history_(size_, 0.0),
        rows_(settings.layout.complex ? 2 * size_ : 0, 0.0),
        line_(size_ + settings.layout.frame(), 0.0),
        snapshot_(size_, 0.0) {}

  Layout layout() const final { return settings_.layout; }

  std::unique_ptr<Filter> to_complex() const final {
    FilterSettings settings = settings_;
    settings.layout.complex = true;
    auto filter = make_filter(settings);
    Vector real(size_), weights(2 * size_);
    read_weights(real.data());
    for (Index i = 0; i < size_; ++i) {
      weights[2 * i] = real[i];
      static_cast<DelayLine&>(*filter).history_[2 * i] = history_[i];
    }
    if (largest_magnitude(weights) > 0) filter->set_weights(weights.data());
    return filter;
  }

  void predict(const Block& block, Context* context) const final {
    Buffer<double> weights(size_), past(history_), line, row(size_);
    read_weights(weights.data());
    const Index parts = layout().parts();
    for_each_stretch(block, context, past, line, [&](Index begin, Index count, Regressors x) {
      for (Index n = 0; n < count; ++n) {
        apply(weights.data(), x[n], row.data(), block.output + (begin + n) * parts);
      }
    });
  }

 protected:
  // Calls body(begin, count, regressors) on each stretch of the block, and moves `past` along.
  template <class Body>
  void for_each_stretch(const Block& block, Context* context, Buffer<double>& past,
                        Buffer<double>& line, Body body) const {
    for (Index begin = 0; begin < block.count; begin += stretch_) {
      if (begin > 0 && context) context->checkpoint();
      const Index count = std::min(stretch_, block.count - begin);
      const Regressors regressors = regressors_of(block, begin, count, past, line);
      body(begin, count, regressors);
      std::copy_n(regressors[count - 1], size_, past.begin());
    }
  }

  // A signal is copied newest first, before the samples of the past: each regressor is a slice.
  Regressors regressors_of(const Block& block, Index begin, Index count, const Buffer<double>& past,
                           Buffer<double>& line) const {
    if (block.rows) return {block.input + begin * size_, size_};
    const Index frame = layout().frame();
    if (length(line) < count * frame + size_) line.resize(count * frame + size_);
    const double* input = block.input + begin * frame;
    std::reverse_copy(input, input + count * frame, line.begin());
    for (Index n = 0; n < count && frame > 1; ++n) {
      std::reverse(&line[n * frame], &line[(n + 1) * frame]);
    }
    std::copy_n(past.begin(), size_, line.begin() + count * frame);
    return {&line[(count - 1) * frame], -frame};
  }

  // Sets each part of the output. `row` is scratch, for a complex filter.
  void apply(const double* weights, const double* regressor, double* row, double* output) const {
    if (!layout().complex) return void(*output = inner(weights, regressor, size_));
    for (Index part : {0, 1}) {
      row_of_part(regressor, size_, part, row);
      output[part] = inner(weights, row, size_);
    }
  }

  FilterSettings settings_;
  Index size_;
  Index stretch_;           // Samples between two looks for Ctrl-C.
  Buffer<double> history_;  // The last regressor.
  // Scratch, so that one sample allocates nothing.
  Buffer<double> rows_, line_, snapshot_;
};

template <class Learner>
class AdaptiveFilter final : public DelayLine {
 public:
  explicit AdaptiveFilter(const FilterSettings& settings)
      : DelayLine(settings), learner_(settings) {}

  std::unique_ptr<Filter> clone() const override { return std::make_unique<AdaptiveFilter>(*this); }
  double width() const override { return learner_.width(); }
  void set_weights(const double* weights) override { learner_.set_weights(weights); }

  void read_weights(double* weights) const override {
    for (Index i = 0; i < size_; i += kLanes) {
      simd::store_first(weights + i, learner_.weights_at(i), size_ - i);
    }
  }

  void exchange(Archive& archive) override {
    archive.field("history", history_.data(), size_);
    learner_.exchange(archive);
  }

  // With every number of a moderate size, no product of them can overflow.
  bool is_safe(const Block& block) override {
    constexpr double kModerate = 1e40;
    const double* regressor = regressors_of(block, 0, 1, history_, line_).first;
    const double energy = inner(regressor, regressor, size_);
    double output[2];
    read_weights(snapshot_.data());
    apply(snapshot_.data(), regressor, rows_.data(), output);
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
    for_each_stretch(block, context, history_, line_, [&](Index begin, Index count, Regressors x) {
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
