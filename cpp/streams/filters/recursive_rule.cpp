#include "streams/filters/recursive_rule.hpp"

namespace itl::streams {
namespace {

// Information, as shares of a tap's peak power. The last two are too small to touch a problem that
// the textbook recursion can solve.
constexpr double kDefaultPrior = 1e-3;
constexpr double kLastResortPrior = 1e-14;
constexpr double kFloor = 1e-12;

constexpr int kVectorsInBand = kMaxLanes / kLanes;

}  // namespace

RecursiveRule::RecursiveRule(Index taps, const RuleSettings& settings)
    : taps_(taps),
      padded_(round_up(taps, kMaxLanes)),
      forgetting_(*settings.forgetting),
      prior_share_(settings.regularization ? kLastResortPrior : kDefaultPrior),
      factor_(padded_ * taps - padded_ * (padded_ - kMaxLanes) / 2, 0.0),
      information_(padded_, 0.0),
      peak_power_(padded_, 0.0),
      partial_sums_(taps * kLanes, 0.0),
      projection_(padded_, 0.0),
      scaled_(padded_, 0.0),
      running_(padded_ + kMaxLanes, 1.0),
      gain_(padded_, 0.0) {
  restart(false);
  std::fill_n(information_.begin(), taps, std::max(settings.regularization.value_or(0), kSilence));
}

void RecursiveRule::exchange(Archive& archive) {
  archive.field("newest_input", newest_input_);
  archive.field("factor", factor_.data(), length(factor_));
  archive.field("information", information_.data(), taps_);
  archive.field("peak_power", peak_power_.data(), taps_);
}

Correction RecursiveRule::correct(const Sample& sample, const Pull& pull) {
  follow_peaks(sample.regressor);
  if (!(project(sample.regressor) * prior_share_ < 4 * static_cast<double>(taps_))) {
    restart(taps_ > 1 && sample.regressor[1] == newest_input_);
    project(sample.regressor);
  }
  newest_input_ = sample.regressor[0];
  const double denominator = update_information(pull.weight);
  update_factor();
  return {gain_.data(), pull.weight / denominator * pull.error, false};
}

void RecursiveRule::follow_peaks(const double* regressor) {
  for_each_vector(taps_, [&](Index i, auto load) {
    const Vec faded = forgetting_ * simd::load(peak_power_.data() + i);
    const Vec peak = simd::max(load(regressor) * load(regressor), faded);
    simd::store(peak_power_.data() + i, peak > kSilence ? peak : Vec{});
  });
}

// The taps of a delay line share one level; other columns may each have their own unit.
void RecursiveRule::restart(bool delay_line) {
  std::fill(factor_.begin(), factor_.end(), 0.0);
  double* band = factor_.data();
  for (Index top = 0; top < taps_; band += (taps_ - top) * kMaxLanes, top += kMaxLanes) {
    for (Index j = 0; j < std::min(kMaxLanes, taps_ - top); ++j) band[j * kMaxLanes + j] = 1;
  }
  const double highest = *std::max_element(peak_power_.begin(), peak_power_.end());
  for (Index j = 0; j < padded_; ++j) {
    const double level = delay_line || peak_power_[j] == 0 ? highest : peak_power_[j];
    information_[j] = std::max(prior_share_ * level, kSilence);
  }
}

// Returns xᵀ P x.
double RecursiveRule::project(const double* regressor) {
  const Index taps = taps_;
  const double* column = factor_.data();
  double* sums = partial_sums_.data();
  for (Index top = 0; top < taps; top += kMaxLanes) {
    Vec inputs[kVectorsInBand];
    for (int v = 0; v < kVectorsInBand; ++v) {
      const Index row = std::min(top + v * kLanes, taps);
      inputs[v] = simd::load_first(regressor + row, taps - row);
    }
    for (Index j = top; j < taps; ++j, column += kMaxLanes) {
      Vec sum = top == 0 ? Vec{} : simd::load(sums + j * kLanes);
      for (int v = 0; v < kVectorsInBand; ++v) sum += inputs[v] * simd::load(column + v * kLanes);
      simd::store(sums + j * kLanes, sum);
    }
  }
  for (Index j = 0; j < taps; ++j) projection_[j] = simd::sum(simd::load(sums + j * kLanes));
  Vec leverage{};
  for (Index j = 0; j < taps; j += kLanes) {
    const Vec projection = simd::load(projection_.data() + j);
    const Vec scaled = projection / simd::load(information_.data() + j);
    simd::store(scaled_.data() + j, scaled);
    leverage += projection * scaled;
  }
  return simd::sum(leverage);
}

// Returns forgetting + weight × xᵀ P x, and turns the projection into update_factor's multipliers.
double RecursiveRule::update_information(double weight) {
  double total = running_[0] = forgetting_;
  for (Index j = 0; j < taps_; ++j) {
    running_[j + 1] = total += weight * (projection_[j] * scaled_[j]);
  }
  for (Index j = 0; j < taps_; j += kLanes) {
    const Vec projection = simd::load(projection_.data() + j);
    const Vec multiplier = weight * projection / simd::load(running_.data() + j);
    const Vec information = simd::load(information_.data() + j) + multiplier * projection;
    const Vec floor =
        simd::max(kFloor * simd::load(peak_power_.data() + j), simd::broadcast(kSilence));
    simd::store(information_.data() + j,
                simd::max(forgetting_ * information, simd::min(information, floor)));
    simd::store(projection_.data() + j, multiplier);
  }
  return total;
}

// Also sets gain = P x, for the P before this sample.
void RecursiveRule::update_factor() {
  const Index taps = taps_;
  const double *multipliers = projection_.data(), *scaled = scaled_.data();
  double* column = factor_.data();
  for (Index top = 0; top < taps; top += kMaxLanes) {
    Vec gain[kVectorsInBand] = {};
    for (Index j = top; j < taps; ++j, column += kMaxLanes) {
      for (int v = 0; v < kVectorsInBand; ++v) {
        const Vec entries = simd::load(column + v * kLanes);
        simd::store(column + v * kLanes, entries - multipliers[j] * gain[v]);
        gain[v] += scaled[j] * entries;
      }
    }
    for (int v = 0; v < kVectorsInBand; ++v) simd::store(gain_.data() + top + v * kLanes, gain[v]);
  }
}

}  // namespace itl::streams
