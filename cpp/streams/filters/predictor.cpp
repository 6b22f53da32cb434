// An adaptive filter learns the dynamics of a SeriesHypothesis. For each event that the last sample
// may have been, the likeliest hypothesis survives, as in Viterbi's algorithm.
#include "streams/filters/predictor.hpp"

#include <cmath>

#include "streams/filters/noise_level.hpp"
#include "streams/filters/recurring_peaks.hpp"
#include "streams/filters/series_hypothesis.hpp"

namespace itl::streams {
namespace {

class CleaningPredictor final : public Predictor {
 public:
  CleaningPredictor(Index taps, bool nonlinear)
      : taps_(taps),
        filter_(make_filter({{taps + 1}, {true, {}, true, {}, {}, true}, {}, nonlinear})),
        hypotheses_(kEvents, Hypothesis(taps)),
        children_(hypotheses_),
        peaks_(taps),
        row_(taps + 1),
        slopes_(taps),
        scratch_(taps + 2) {}

  std::unique_ptr<Predictor> clone() const override {
    auto copy = std::make_unique<CleaningPredictor>(*this);
    copy->filter_ = filter_->clone();
    return copy;
  }

  double update(double sample) override {
    const double expected = forecast(), error = sample - (expected + peaks_.expected());
    take(sample, expected);
    return error;
  }

  void run(const double* samples, Index count, double* outputs, double* widths,
           Context& context) override {
    const Index stretch = std::clamp<Index>((Index{1} << 20) / taps_ / taps_, 1, 1024);
    for (Index n = 0; n < count; ++n) {
      if (n > 0 && n % stretch == 0) context.checkpoint();
      const double expected = forecast();
      outputs[n] = expected + peaks_.expected();
      widths[n] = width();
      take(samples[n], expected);
    }
  }

  void exchange(Archive& archive) override {
    archive.part("filter", *filter_);
    archive.part("sound", hypotheses_[kSound]);
    archive.part("spike", hypotheses_[kSpike]);
    archive.part("shift", hypotheses_[kShift]);
    archive.part("peaks", peaks_);
    archive.part("noise_level", noise_level_);
    archive.field("noise", noise_);
    archive.field("usual_noise", usual_noise_);
    archive.field("resolution", resolution_);
    archive.field("last", last_);
    archive.field("unit", unit_);
    archive.field("origin", origin_);
    archive.field("lowest", lowest_);
    archive.field("highest", highest_);
    archive.field("seen", seen_, taps_ + kNoiseMemory);
  }

 private:
  using Hypothesis = SeriesHypothesis;
  using Event = Hypothesis::Event;
  static constexpr Event kSound = Event::kSound, kSpike = Event::kSpike, kShift = Event::kShift;
  static constexpr Index kEvents = Event::kEvents;

  // The first samples help to set their own noise, and the filter waits until they have left the
  // taps, since they may have been spikes.
  static constexpr Index kUnjudged = 4, kWarmUp = 6;
  static constexpr Index kNoiseMemory = 32;
  static constexpr double kFarthest = 3;  // In ranges of y so far.
  static constexpr double kNear = 10;     // In deviations of the forecast.

  const Hypothesis& likeliest() const {
    const auto less = [](const auto& a, const auto& b) { return a.probability < b.probability; };
    return *std::max_element(hypotheses_.begin(), hypotheses_.end(), less);
  }

  // The hypotheses' mean, but for those far from the likeliest: a slight chance that a huge spike
  // was real must not ruin the forecast.
  double forecast() const {
    if (seen_ == 0) return 0;
    const Hypothesis& best = likeliest();
    const double reach = kNear * noise_ * best.spread();
    double total = 0, offset = 0;
    for (const Hypothesis& each : hypotheses_) {
      const double gap = each.forecast() - best.forecast(), z = gap / reach;
      const double weight = each.probability / (1 + z * z);
      total += weight;
      offset += weight * gap;
    }
    return best.forecast() + offset / total;
  }

  // A recurring peak is taken to vary by a tenth of its size.
  double width() const {
    if (seen_ < kUnjudged) return kInfinity;
    return tuning::kDeviations * (noise_ * likeliest().spread() + std::abs(peaks_.expected()) / 10);
  }

  void take(double sample, double expected) {
    if (!std::isnan(sample)) {
      seen_ == 0 ? start(sample) : observe(sample);
      seen_ = std::min(seen_ + 1, taps_ + kNoiseMemory);
      last_ = sample;
    }
    if (seen_ == 0) return;
    peaks_.update(sample - expected, hypotheses_[kSound].probability < 0.5);
    advance();
  }

  void start(double sample) {
    for (Hypothesis& each : hypotheses_) each.set_level(sample);
    hypotheses_[kSound].probability = 1;
  }

  void observe(double sample) {
    const double change = std::abs(sample - last_);
    if (change > 0 && (resolution_ == 0 || change < resolution_)) resolution_ = change;
    if (seen_ < kUnjudged) follow_noise(sample, likeliest());
    noise_ = std::max(noise_, resolution_ / 2);
    const Hypothesis& parent = hypotheses_[branch(sample)];
    if (seen_ >= kUnjudged) follow_noise(sample, parent);
    learn(sample, parent);
    std::swap(hypotheses_, children_);
    lowest_ = std::min(lowest_, likeliest().newest());
    highest_ = std::max(highest_, likeliest().newest());
  }

  // Makes the children, and returns the parent of the likeliest.
  Index branch(double sample) {
    double chances[kEvents][kEvents];  // By event, then by parent.
    for (Index k = 0; k < kEvents; ++k) {
      const auto found = hypotheses_[k].chances(sample, noise_);
      for (Index e = 0; e < kEvents; ++e) chances[e][k] = hypotheses_[k].probability * found[e];
    }
    Index parents[kEvents], winner = kSound;
    double total = 0;
    for (const Event slot : {kSound, kSpike, kShift}) {
      Index parent = std::max_element(chances[slot], chances[slot] + kEvents) - chances[slot];
      // A small shift needs several samples to prove itself, so it may keep its place meanwhile.
      const bool stays = slot == kShift && parents[kSound] != kShift &&
                         chances[kSound][kShift] > chances[kShift][parent];
      const Event event = stays ? kSound : slot;
      if (stays) parent = kShift;
      parents[slot] = parent;
      Hypothesis& child = children_[slot] = hypotheses_[parent];
      child.observe(event, sample, noise_, scratch_);
      total += child.probability = chances[event][parent];
      if (child.probability > children_[winner].probability) winner = slot;
    }
    for (Hypothesis& child : children_) child.probability /= total;
    return parents[winner];
  }

  // Where most samples repeat the last, the median error is 0, and the least change sets the scale.
  void follow_noise(double sample, const Hypothesis& parent) {
    const double size = std::abs(sample - parent.forecast()) / parent.spread();
    const double latest = noise_level_.update(size);
    usual_noise_ += (latest - usual_noise_) / static_cast<double>(std::min(seen_, kNoiseMemory));
    noise_ = std::max(limited(usual_noise_, latest, 2 * latest), resolution_ / 2);
  }

  // The filter sees the last y, the latest differences and a constant, and learns the next
  // difference. So its prior is to repeat the last value, and no level or unit matters.
  void fill_row(const double* taps) {
    const double inverse = 1 / unit_;
    row_[0] = (taps[0] - origin_) * inverse;
    for (Index i = 1; i < taps_; ++i) row_[i] = (taps[i - 1] - taps[i]) * inverse;
    row_[taps_] = 1;
  }

  void learn(double sample, const Hypothesis& parent) {
    if (unit_ == 0) {
      if (seen_ < taps_ + kWarmUp || resolution_ == 0) return;
      unit_ = noise_;
      origin_ = parent.taps()[0];
    }
    fill_row(parent.taps());
    const double desired = (sample - parent.level() - parent.taps()[0]) / unit_;
    double output, error, width;
    const Block block{1, row_.data(), true, &desired, nullptr, &output, &error, &width};
    if (filter_->is_safe(block)) filter_->run(block, nullptr);
  }

  double next_after(const double* taps) {
    if (unit_ == 0) return taps[0];
    double difference;
    fill_row(taps);
    filter_->apply(row_.data(), &difference);
    return taps[0] + unit_ * difference;
  }

  void advance() {
    for (Hypothesis& each : hypotheses_) each.shift_taps();
    std::copy_n(likeliest().taps(), taps_, scratch_.begin());
    const double centre = next_after(scratch_.data());
    for (Index i = 0; i < taps_; ++i) {
      const double tap = scratch_[i], step = std::max(noise_, 1e-9 * std::abs(tap));
      scratch_[i] += step;
      slopes_[i] = limited((next_after(scratch_.data()) - centre) / step, -1e3, 1e3);
      scratch_[i] = tap;
    }
    // An unstable filter must not run away in a long gap.
    const double reach = kFarthest * (highest_ - lowest_ + noise_);
    for (Hypothesis& each : hypotheses_) {
      each.extend(limited(next_after(each.taps()), lowest_ - reach, highest_ + reach), slopes_);
    }
  }

  Index taps_;
  std::shared_ptr<Filter> filter_;  // Never shared once `clone` is done.
  std::vector<Hypothesis> hypotheses_, children_;
  RecurringPeaks peaks_;
  NoiseLevel noise_level_;
  double noise_ = kSmallestWidth;
  double usual_noise_ = 0;
  double resolution_ = 0;  // The least change between two samples, or 0.
  double last_ = 0;
  double unit_ = 0;  // Of the filter's rows; 0 until it starts.
  double origin_ = 0;
  double lowest_ = 0, highest_ = 0;  // Of y.
  Index seen_ = 0;
  Vector row_, slopes_, scratch_;
};

}  // namespace

std::unique_ptr<Predictor> make_predictor(Index taps, bool nonlinear) {
  return std::make_unique<CleaningPredictor>(taps, nonlinear);
}

}  // namespace itl::streams
