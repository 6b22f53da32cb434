// Turns a filter's input into regressors.
#pragma once

#include "streams/filters/step.hpp"
#include "streams/streams.hpp"

namespace itl::streams {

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
        line_(size_ + settings.layout.frame(), 0.0) {}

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

  void predict(const Block& block, Context* context) final {
    Buffer<double> past(history_);
    const Index parts = layout().parts();
    for_each_stretch(block, context, past, [&](Index begin, Index count, Regressors x) {
      for (Index n = 0; n < count; ++n) apply(x[n], block.output + (begin + n) * parts);
    });
  }

 protected:
  // Calls body(begin, count, regressors) on each stretch of the block, and moves `past` along.
  template <class Body>
  void for_each_stretch(const Block& block, Context* context, Buffer<double>& past, Body body) {
    for (Index begin = 0; begin < block.count; begin += stretch_) {
      if (begin > 0 && context) context->checkpoint();
      const Index count = std::min(stretch_, block.count - begin);
      const Regressors regressors = regressors_of(block, begin, count, past);
      body(begin, count, regressors);
      std::copy_n(regressors[count - 1], size_, past.begin());
    }
  }

  // A signal is copied newest first, before the samples of the past: each regressor is a slice.
  Regressors regressors_of(const Block& block, Index begin, Index count,
                           const Buffer<double>& past) {
    if (block.rows) return {block.input + begin * size_, size_};
    const Index frame = layout().frame();
    if (length(line_) < count * frame + size_) line_.resize(count * frame + size_);
    const double* input = block.input + begin * frame;
    std::reverse_copy(input, input + count * frame, line_.begin());
    for (Index n = 0; n < count && frame > 1; ++n) {
      std::reverse(&line_[n * frame], &line_[(n + 1) * frame]);
    }
    std::copy_n(past.begin(), size_, line_.begin() + count * frame);
    return {&line_[(count - 1) * frame], -frame};
  }

  FilterSettings settings_;
  Index size_;
  Index stretch_;           // Samples between two looks for Ctrl-C.
  Buffer<double> history_;  // The last regressor.
  Buffer<double> line_;     // Scratch, so that one sample allocates nothing.
};

}  // namespace itl::streams
