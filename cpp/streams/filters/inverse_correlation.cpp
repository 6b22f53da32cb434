#include "streams/filters/inverse_correlation.hpp"

namespace itl::streams {
namespace {

// Of a tap's peak power: too small to touch a problem that the textbook recursion can solve.
constexpr double kFloor = 1e-12;

constexpr int kVectorsInBand = kMaxLanes / kLanes;

}  // namespace

InverseCorrelation::InverseCorrelation(Layout layout, double fading, double information)
    : taps_(layout.size()),
      frame_(layout.frame()),
      padded_(round_up(taps_, kMaxLanes)),
      fading_(fading),
      factor_(padded_ * taps_ - padded_ * (padded_ - kMaxLanes) / 2, 0.0),
      information_(padded_, 0.0),
      peak_power_(padded_, 0.0),
      partial_sums_(taps_ * kLanes, 0.0),
      projection_(padded_, 0.0),
      scaled_(padded_, 0.0),
      running_(padded_ + kMaxLanes, 1.0),
      gain_(padded_, 0.0) {
  restart(0, false);
  std::fill_n(information_.begin(), taps_, std::max(information, kSilence));
}

void InverseCorrelation::exchange(Archive& archive) {
  archive.field("factor", factor_.data(), length(factor_));
  archive.field("information", information_.data(), taps_);
  archive.field("peak_power", peak_power_.data(), taps_);
}

double InverseCorrelation::update(double weight, double forgetting) {
  const double denominator = update_information(weight, forgetting);
  update_factor();
  return weight / denominator;
}

void InverseCorrelation::follow_peaks(const double* regressor) {
  for_each_vector(taps_, [&](Index i, auto load) {
    const Vec faded = fading_ * simd::load(peak_power_.data() + i);
    const Vec peak = simd::max(load(regressor) * load(regressor), faded);
    simd::store(peak_power_.data() + i, peak > kSilence ? peak : Vec{});
  });
}

void InverseCorrelation::restart(double share, bool delay_line) {
  std::fill(factor_.begin(), factor_.end(), 0.0);
  double* band = factor_.data();
  for (Index top = 0; top < taps_; band += (taps_ - top) * kMaxLanes, top += kMaxLanes) {
    for (Index j = 0; j < std::min(kMaxLanes, taps_ - top); ++j) band[j * kMaxLanes + j] = 1;
  }
  const double highest = *std::max_element(peak_power_.begin(), peak_power_.end());
  std::fill(information_.begin(), information_.end(), std::max(share * highest, kSilence));
  for (Index channel = 0; channel < frame_; ++channel) {
    double loudest = 0;
    for (Index j = channel; j < taps_; j += frame_) loudest = std::max(loudest, peak_power_[j]);
    for (Index j = channel; j < taps_ && loudest > 0; j += frame_) {
      const double level = delay_line || peak_power_[j] == 0 ? loudest : peak_power_[j];
      information_[j] = std::max(share * level, kSilence);
    }
  }
}

void InverseCorrelation::assign(const Columns& root) {
  double* column = factor_.data();
  for (Index top = 0; top < taps_; top += kMaxLanes) {
    for (Index j = top; j < taps_; ++j, column += kMaxLanes) {
      for (Index k = 0; k < kMaxLanes; ++k)
        column[k] = top + k <= j ? root(top + k, j) / root(j, j) : 0;
    }
  }
  for (Index j = 0; j < taps_; ++j) information_[j] = 1 / (root(j, j) * root(j, j));
}

void InverseCorrelation::forget_unseen() {
  for (Index j = 0; j < padded_; ++j) {
    if (peak_power_[j] == 0) information_[j] = kSilence;
  }
}

void InverseCorrelation::meet_unseen(const double* regressor, double share) {
  for_each_vector(taps_, [&](Index i, auto load) {
    const Vec known = simd::load(information_.data() + i), x = load(regressor);
    simd::store(information_.data() + i,
                known > kSilence ? known : simd::max(share * x * x, known));
  });
}

double InverseCorrelation::project(const double* regressor) {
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
double InverseCorrelation::update_information(double weight, double forgetting) {
  double total = running_[0] = forgetting;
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
                simd::max(forgetting * information, simd::min(information, floor)));
    simd::store(projection_.data() + j, multiplier);
  }
  return total;
}

// Also sets gain = P x, for the P before this sample.
void InverseCorrelation::update_factor() {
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
