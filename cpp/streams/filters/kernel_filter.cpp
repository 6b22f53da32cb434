// Two recursive correntropy filters, one on the taps and one on kernel features of them. The output
// is their mean, weighted by the posterior probability of each.
#include "streams/filters/kernel_filter.hpp"

#include <cmath>

#include "streams/filters/criteria.hpp"
#include "streams/filters/delay_line.hpp"
#include "streams/filters/divergence.hpp"
#include "streams/filters/kernel_fit.hpp"
#include "streams/filters/tuned_learner.hpp"

namespace itl::streams {
namespace {

// The filter on the features, for one real output. It keeps its latest samples and is refitted to
// them at growing intervals, which shorten again once its errors are far above any in the last fit.
class KernelExpert {
 public:
  KernelExpert(Index inputs, const CriterionSettings& criterion)
      : criterion_(criterion), features_(inputs), anchor_(inputs, 0.0) {
    make_learner();
    width_ = learner_->width();
  }

  double width() const { return width_; }
  double share() const { return 1 / (1 + std::exp(-log_odds_)); }
  double mixed(double linear, double own) const { return linear + share() * (own - linear); }

  double output_for(const double* x) {
    features_.fill(x, row_.data());
    return learner_->output_for(row_.data());
  }

  // Returns its own output, from before the sample. `rival` is the linear filter's.
  double run(const double* x, double desired, bool adapt, double rival) {
    features_.fill(x, row_.data());
    Sample sample{row_.data(), nullptr, desired, adapt};
    Learner::Prediction prediction;
    learner_->predict(sample, prediction);
    if (std::isnan(desired)) return sample.output;
    sample.error = desired - sample.output;
    sample.size = std::abs(sample.error);
    if (!(sample.size <= kLargestWidth)) report_divergence(false);
    learner_->learn(sample, prediction);
    width_ = learner_->width();
    if (!adapt) return sample.output;
    weigh(sample, desired - rival);
    if (interval_ > 2 * kSoon && learner_->noise() > kSurprise * loudest_) {
      interval_ = kSoon;
      due_ = std::min(due_, kSoon);
    }
    if (!is_stuck(x)) keep(x, desired);
    return sample.output;
  }

  void exchange(Archive& archive) {
    archive.part("features", features_);
    archive.part("rungs", rungs_);
    archive.field("width", width_);
    archive.field("log_odds", log_odds_);
    archive.field("due", due_, kKept);
    archive.field("interval", interval_, kKept);
    archive.field("loudest", loudest_);
    archive.field("anchor", anchor_.data(), length(anchor_));
    archive.field("stay", stay_, kLongestStay);
    Index kept = length(samples_) / stride();
    archive.field("kept", kept, 2 * kKept);
    if (archive.loading()) {
      make_learner();
      samples_.resize(kept * stride());
    }
    archive.field("samples", samples_.data(), length(samples_));
    archive.part("learner", *learner_);
  }

 private:
  using Learner = TunedLearner<FullCovariance, Correntropy>;

  static constexpr Index kFirstFit = 32, kKept = 4096;
  // Errors kSurprise times the last fit's worst bring the next fit within kSoon samples.
  static constexpr double kSurprise = 3;
  static constexpr Index kSoon = 512;
  // Only kLongestStay samples in a row are kept from within kNear deviations of one input.
  static constexpr double kNear = 0.2;
  static constexpr Index kLongestStay = 64;
  static constexpr double kLargestLogOdds = 20;  // So that either filter can regain the lead.
  static constexpr double kDegrees = 4;

  Index stride() const { return features_.inputs() + 1; }

  void make_learner() {
    learner_.emplace(FilterSettings{{features_.size()}, {true, {}, true, {}, {}}, criterion_});
    row_.resize(features_.size());
  }

  // Adds the log likelihood ratio of the two errors, under Student's t at the scale of the noise.
  void weigh(const Sample& sample, double rival_error) {
    const double scale = std::sqrt(kDegrees) * sample.noise;
    const double ratio = std::hypot(scale, rival_error) / std::hypot(scale, sample.error);
    log_odds_ =
        limited(log_odds_ + (kDegrees + 1) * std::log(ratio), -kLargestLogOdds, kLargestLogOdds);
  }

  // A pause must not push the useful samples out.
  bool is_stuck(const double* x) {
    double moved = 0;
    for (Index j = 0; j < length(anchor_); ++j) {
      const double step = x[j] - anchor_[j], scale = features_.scales[j];
      moved = std::max(moved, scale > 0 ? std::abs(step) * scale : step != 0);
    }
    stay_ = moved < kNear ? std::min(stay_ + 1, kLongestStay) : 0;
    if (stay_ == 0) std::copy_n(x, length(anchor_), anchor_.begin());
    return stay_ == kLongestStay;
  }

  void keep(const double* x, double desired) {
    samples_.insert(samples_.end(), x, x + features_.inputs());
    samples_.push_back(desired);
    if (--due_ <= 0 && length(samples_) >= kFirstFit * stride()) refit();
  }

  void refit() {
    const Index count = std::min(length(samples_) / stride(), kKept);
    samples_.erase(samples_.begin(), samples_.end() - count * stride());
    due_ = interval_ = count < kSoon ? count / 2 : std::min({3 * interval_, count, kKept});
    const Vector weights(learner_->weights(), learner_->weights() + features_.size());
    auto fit =
        fit_kernels({samples_.data(), count, stride(), stride(), 1}, features_, weights, rungs_);
    if (!fit) return;
    features_ = std::move(fit->features);
    rungs_ = fit->rungs;
    loudest_ = fit->loudest;
    make_learner();
    learner_->take_over(fit->weights.data(), fit->root, fit->noise);
  }

  CriterionSettings criterion_;
  KernelFeatures features_;
  KernelRungs rungs_;
  std::optional<Learner> learner_;  // Made anew for each set of features.
  double width_;
  double log_odds_ = -kLargestLogOdds;  // Against the linear filter.
  Vector samples_;                      // Each is an x and its d.
  Index interval_ = kFirstFit;          // Samples to keep between two fits.
  Index due_ = kFirstFit;               // Those that are still to come.
  double loudest_ = 0;
  Vector anchor_;  // Where the input has stayed for `stay_` samples.
  Index stay_ = 0;
  Vector row_;  // Scratch: the features.
};

// Each part of a complex output has its own expert, which reads both parts of the taps.
class KernelFilter final : public DelayLine {
 public:
  explicit KernelFilter(const FilterSettings& settings)
      : DelayLine(settings),
        linear_(make_filter({settings.layout, settings.rule, settings.criterion})),
        experts_(settings.layout.parts(), KernelExpert(size_, settings.criterion)) {}
  KernelFilter(const KernelFilter& other)
      : DelayLine(other), linear_(other.linear_->clone()), experts_(other.experts_) {}

  std::unique_ptr<Filter> clone() const override { return std::make_unique<KernelFilter>(*this); }
  void read_weights(double* weights) const override { linear_->read_weights(weights); }

  void set_weights(const double* weights) override {
    linear_->set_weights(weights);
    experts_ = std::vector(experts_.size(), KernelExpert(size_, settings_.criterion));
  }

  double width() const override { return experts_[0].mixed(linear_->width(), experts_[0].width()); }

  void exchange(Archive& archive) override {
    archive.field("history", history_.data(), size_);
    archive.part("linear", *linear_);
    archive.part("real", experts_[0]);
    if (layout().complex) archive.part("imaginary", experts_[1]);
  }

  bool is_safe(const Block& block) override {
    return linear_->is_safe({1, regressors_of(block, 0, 1, history_).first, true, block.desired});
  }

  void apply(const double* regressor, double* output) override {
    linear_->apply(regressor, output);
    for (KernelExpert& expert : experts_) {
      *output = expert.mixed(*output, expert.output_for(regressor));
      ++output;
    }
  }

  void run(const Block& block, Context* context) override {
    for_each_stretch(block, context, history_, [&](Index begin, Index count, Regressors x) {
      for (Index n = 0; n < count; ++n) run_sample(block, begin + n, x[n]);
    });
  }

 private:
  void run_sample(const Block& block, Index n, const double* regressor) {
    const Index parts = layout().parts();
    const double* desired = block.desired + n * parts;
    double *output = block.output + n * parts, *error = block.error + n * parts;
    const bool adapt = !block.adapt || block.adapt[n];
    linear_->run({1, regressor, true, desired, &adapt, output, error, block.width + n}, nullptr);
    for (Index part = 0; part < parts; ++part) {
      const double share = experts_[part].share(), linear = output[part];
      output[part] +=
          share * (experts_[part].run(regressor, desired[part], adapt, linear) - linear);
      error[part] = desired[part] - output[part];
    }
    block.width[n] = width();
  }

  std::unique_ptr<Filter> linear_;
  std::vector<KernelExpert> experts_;
};

}  // namespace

std::unique_ptr<Filter> make_kernel_filter(const FilterSettings& settings) {
  return std::make_unique<KernelFilter>(settings);
}

}  // namespace itl::streams
