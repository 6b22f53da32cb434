#include "streams/kalman/bank.hpp"

namespace itl::streams::kalman {
namespace {

// These keep products from overflow, and from becoming subnormal and slow.
constexpr double kLeastChance = 1e-100, kLeastVolume = 1e-200;
constexpr double kLargestBatch = 8;

// (Γ(ν / 2) / Γ((ν + 1) / 2))² ν / 2, within 1% from ν = 1 on.
double student_factor(double degrees) { return std::sqrt(1 + (1 + 0.5 / degrees) / degrees); }

// line = Σ value × (row `at` of a matrix), over a sparse row's entries.
ITL_INLINE void combine(const Row& row, const Rungs* __restrict matrix, Index size,
                        Rungs* __restrict line) {
  if (row.empty()) std::fill_n(line, size, 0.0);
  for (Index k = 0; k < length(row); k += 2) {
    const Entry a = row[k], b = k + 1 < length(row) ? row[k + 1] : Entry{a.at, 0};
    const Rungs *first = matrix + a.at * size, *second = matrix + b.at * size;
    for (Index j = 0; j < size; ++j)
      line[j] = a.value * first[j] + b.value * second[j] + (k > 0 ? line[j] : 0);
  }
}

}  // namespace

Bank::Bank(Index states, const double* state, const double* covariance, const Rungs& prior,
           bool known_scale)
    : chances_(prior),
      degrees_(known_scale ? kStatedDegrees : 0),
      least_scale_(known_scale ? kLeastScale : kLeastVolume) {
  resize(states);
  for (Index i = 0; i < states; ++i) {
    centre_[i] = state[i];
    for (Index j = 0; j <= i; ++j)
      covariances_[packed(i, j)] = pooled_[packed(i, j)] = covariance[i * states + j];
  }
}

// The pooled covariance is padded to whole vectors.
void Bank::resize(Index size) {
  centre_.resize(size);
  means_.resize(size, 0);
  pooled_.resize(round_up(packed(size, 0), kRungs));
  covariances_.resize(packed(size, 0), 0);
}

void Bank::predict(const StepModel& model, const Rungs& ratios, const Rungs& destinations) {
  const Index n = length(model.transition), all = size();
  const Rungs staying = (1 - switching_) * chances_;
  chances_ = staying + switching_ * destinations;
  const Rungs stayed = stayed_ = staying / chances_, moved = 1 - stayed;
  scales_ = stayed * scales_ + moved * scale_;
  degrees_ = std::min(degrees_, kScaleMemory);

  // Each rung mixes its own belief with the pooled one. The result goes to a whole square.
  scratch_.resize(std::max(length(scratch_), all * (all + 2) + kRungs));
  Rungs* __restrict square = scratch_.data();
  Rungs* __restrict line = square + all * all;
  Rungs* __restrict mixed = line + all;
  Rungs* __restrict covariances = covariances_.data();
  Rungs* __restrict means = means_.data();
  const double* __restrict pooled = pooled_.data();
  const Rungs between = stayed * moved / scales_;
  for (Index i = 0, k = 0; i < all; ++i) {
    const Rungs apart = between * means[i];
    for (Index j = 0; j <= i; ++j, ++k) {
      square[i * all + j] = square[j * all + i] =
          stayed * covariances[k] + moved * pooled[k] + apart * means[j];
    }
    square[i * (all + 1)] *= 1 + kRounding;
    mixed[i] = stayed * means[i];
  }

  // P ← F P Fᵀ + ρ Q, where the offsets stay as they are.
  const double* __restrict noise = model.process_noise.data();
  for (Index i = 0, k = 0; i < n; ++i) {
    combine(model.transition[i], mixed, 1, means + i);
    combine(model.transition[i], square, all, line);
    for (Index j = 0; j <= i; ++j, ++k) {
      Rungs total = ratios * noise[k];
      for (const Entry& entry : model.transition[j]) total += entry.value * line[entry.at];
      covariances[k] = total;
    }
    for (Index j = n; j < all; ++j) covariances[packed(j, i)] = line[j];
  }
  for (Index i = n; i < all; ++i) {
    means[i] = mixed[i];
    for (Index j = n; j <= i; ++j) covariances[packed(i, j)] = square[i * all + j];
  }
}

void Bank::widen(const Vector& factors) {
  for (Index i = 0; i < length(factors); ++i) covariances_[packed(i, i)] *= 1 + factors[i];
}

ITL_INLINE void Bank::Batch::add(const Forecast& forecast, const Rungs& precision,
                                 const Rungs& scales) {
  const Rungs variance = scales * (forecast.spread + forecast.noise);
  volume *= variance * (1 / variance[0]);
  common.multiply(variance[0]);
  (forecast.tells_scale ? squares : normal_squares) += forecast.error * precision * forecast.error;
  telling += forecast.tells_scale;
  count += 1;
}

// The readings that tell the scale are Student's multivariate t. With no scale so far, it is taken
// to be theirs.
double Bank::posterior(Batch& batch, Rungs& chances) const {
  const Rungs precision = 1 / scales_;
  Rungs deviance = batch.normal_squares * precision +
                   log_of(at_most(at_least(batch.volume, kLeastVolume), 1 / kLeastVolume));
  if (has_scale()) {
    deviance += (degrees_ + batch.telling) * log_of(1 + batch.squares * precision * (1 / degrees_));
    const double middle = degrees_ + 0.5 * std::max(batch.telling - 1, 0.0);
    const double factor = student_factor(middle) * degrees_ / middle;
    for (Index k = 0; k < batch.telling; ++k) batch.common.multiply(factor);
  } else if (largest(batch.squares) > 0) {
    deviance += batch.telling * (1 + log_of(at_least(batch.squares * precision, kLeastVolume)));
  }
  const double least = -largest(0 - deviance);
  const Rungs joint = at_least(chances_ * exp_of(0.5 * (least - deviance)), kLeastVolume);
  const double share = 1 / sum(joint);
  chances = at_least(joint * share, kLeastChance);
  batch.common.multiply(share * share);
  return -0.5 * (batch.common.take() + least) - batch.count * kLogSqrt2Pi;
}

double Bank::log_density(const Forecast& forecast) const {
  Batch batch;
  batch.add(forecast, 1 / (forecast.spread + forecast.noise), scales_);
  Rungs unused;
  return posterior(batch, unused);
}

double Bank::weigh() {
  if (batch_.count == 0) return 0;
  const double log_density = posterior(batch_, chances_);
  if (has_scale() || largest(batch_.squares) > 0) {
    const Rungs squares = degrees_ * scales_ + batch_.squares;
    scales_ = at_least(squares * (1 / (degrees_ + batch_.telling)), least_scale_);
    degrees_ += 0.5 * batch_.telling;
  }
  batch_ = {};
  return log_density;
}

bool Bank::is_due() const {
  return batch_.count >= std::min(kLargestBatch, degrees_ / kLargestBatch);
}

// The diagonal keeps what rounding may have taken from it, so the covariance stays positive.
void Bank::correct(const Row& row, const Forecast& forecast, double chance) {
  const Index all = size();
  scratch_.resize(std::max(length(scratch_), all));
  Rungs* __restrict reach = scratch_.data();
  Rungs* __restrict covariances = covariances_.data();
  Rungs* __restrict means = means_.data();
  const Rungs precision = 1 / (forecast.spread + forecast.noise), error = forecast.error;
  batch_.add(forecast, precision, scales_);
  batch_.common.multiply(1 / (chance * chance));
  if (row.empty()) std::fill_n(reach, all, 0.0);
  for (const Entry& entry : row) {
    const bool first = &entry == row.data();
    for (Index i = 0, k = packed(entry.at, 0); i < all; k += i < entry.at ? 1 : i + 1, ++i)
      reach[i] = entry.value * covariances[k] + (first ? 0 : reach[i]);
  }
  for (Index i = 0; i < all; ++i, ++covariances) {
    const Rungs gain = precision * reach[i];
    means[i] += gain * error;
    for (Index j = 0; j < i; ++j, ++covariances) *covariances -= gain * reach[j];
    *covariances -= (1 - kWorstRounding) * gain * reach[i];
  }
}

// With the offset's share γ of the reading's variance, it is γ (z − h x), give or take γ noise.
void Bank::add_offset(const Forecast& forecast, double noise) {
  const Index last = size();
  resize(last + 1);
  const Rungs share = at_least(1 - noise / forecast.noise, 0);
  const Rungs kept = share * (forecast.noise / (forecast.spread + forecast.noise));
  for (Index j = 0; j < last; ++j) covariances_[packed(last, j)] = 0 - kept * scratch_[j];
  covariances_[packed(last, last)] =
      share * (kept * forecast.spread * (1 + kWorstRounding) + noise);
  const Rungs offset = kept * forecast.error;
  centre_[last] = sum(chances_ * offset);
  means_[last] = offset - centre_[last];
}

void Bank::drop_offset(Index place) {
  Index to = packed(place, 0);
  for (Index i = place + 1; i < size(); ++i) {
    for (Index j = 0; j <= i; ++j) {
      if (j != place) covariances_[to++] = covariances_[packed(i, j)];
    }
    centre_[i - 1] = centre_[i];
    means_[i - 1] = means_[i];
  }
  resize(size() - 1);
}

bool Bank::pool() {
  using simd::kLanes;
  scale_ = sum(chances_ * scales_);
  // Online EM. Frequent moves give the process noise a heavy tail, as a staircase has.
  const double moved = 1 - sum(chances_ * stayed_);
  switching_ = std::max(switching_ + (moved - switching_) / kMemory, kSwitching);
  const Rungs chances = chances_, between = chances * (1 / scale_), within = between * scales_;
  Rungs* __restrict means = means_.data();
  const Rungs* __restrict covariances = covariances_.data();
  const Index all = size(), entries = packed(all, 0);
  scratch_.resize(std::max(length(scratch_), entries + kRungs));
  simd::Vec* __restrict terms = scratch_[0].parts;
  for (Index i = 0, k = 0; i < all; ++i) {
    const double mean = sum(chances * means[i]);
    centre_[i] += mean;
    means[i] -= mean;
    const Rungs apart = between * means[i];
    for (Index j = 0; j <= i; ++j, ++k)
      terms[k] = (within * covariances[k] + apart * means[j]).folded(std::plus<>());
  }
  std::fill_n(terms + entries, kLanes - 1, simd::Vec{});
  for (Index k = 0; k < entries; k += kLanes) simd::store(&pooled_[k], simd::sums_of(terms + k));
  bool finite = true;
  for (Index i = 0; i < all; ++i)
    finite &= std::abs(centre_[i]) + covariance(packed(i, i)) < kInfinity;
  return finite;
}

void Bank::adopt_scale(const Bank& other, double degrees) {
  scales_ = scale_ = other.scale_;
  switching_ = other.switching_;
  degrees_ = std::min(degrees, other.degrees_);
}

void Bank::exchange(Archive& archive, Index size) {
  resize(size);
  archive.field("chances", chances_.data(), kRungs);
  archive.field("scales", scales_.data(), kRungs);
  archive.field("degrees", degrees_);
  archive.field("scale", scale_);
  archive.field("switching", switching_);
  archive.field("centre", centre_.data(), size);
  archive.field("pooled", pooled_.data(), length(covariances_));
  archive.field("means", means_[0].data(), size * kRungs);
  archive.field("covariances", covariances_[0].data(), length(covariances_) * kRungs);
}

}  // namespace itl::streams::kalman
