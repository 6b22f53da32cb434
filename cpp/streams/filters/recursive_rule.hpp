// The update rule of RLS: weighted least squares with exponential forgetting.
#pragma once

#include "streams/filters/inverse_correlation.hpp"

namespace itl::streams {

// A sample that dwarfs all the information (the first, or one far louder than the rest) restarts
// the matrix at that sample's level.
class RecursiveRule {
 public:
  explicit RecursiveRule(const FilterSettings& settings)
      : layout_(settings.layout),
        forgetting_(*settings.rule.forgetting),
        textbook_(settings.rule.regularization),
        inverse_(settings.layout, forgetting_, settings.rule.regularization.value_or(0)) {}

  // The criterion's weight is the sample's weight in the sum of squares.
  ITL_INLINE Correction correct(const Sample& sample, const Pull& pull) {
    // Silence brings nothing to replace what would be forgotten.
    if (sample.energy < kSilence && !textbook_) return {sample.regressor, 0, false};
    const double* x = sample.regressor;
    const double prior = textbook_ ? kLastResortPrior : kDiffusePrior;
    inverse_.follow_peaks(x);
    if (!(inverse_.project(x) * prior < 4 * static_cast<double>(layout_.size()))) {
      inverse_.restart(prior, layout_.taps > 1 && x[layout_.frame()] == newest_input_);
      inverse_.project(x);
    }
    newest_input_ = x[0];
    const double rate = inverse_.update(pull.weight, sample.first_part ? forgetting_ : 1);
    return {inverse_.direction(), rate * pull.error, false};
  }

  void exchange(Archive& archive) {
    archive.field("newest_input", newest_input_);
    inverse_.exchange(archive);
  }

 private:
  // Too small to touch a problem that the textbook recursion can solve.
  static constexpr double kLastResortPrior = 1e-14;

  Layout layout_;
  double forgetting_;
  bool textbook_;
  InverseCorrelation inverse_;
  double newest_input_ = 0;  // The last regressor's first value.
};

}  // namespace itl::streams
