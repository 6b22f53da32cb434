#include "regression/noise/local_scale.hpp"

#include <array>
#include <cmath>

#include "regression/interpolation.hpp"
#include "regression/posterior.hpp"

namespace itl::regression::noise {
namespace {

constexpr double kBinWeight = 8, kMostBins = 32;
// The prior deviation of log s from one end of a covariate to the other; between levels, half of
// it.
constexpr std::array<double, 7> kPriorDeviations{0, 0.15, 0.3, 0.6, 1.2, 2.4, 4.8};
constexpr double kEvenNoiseOdds = 7;  // So even noise is as likely beforehand as all the others.
constexpr int kDeviationSteps = 8;
constexpr double kVagueVariance = 100, kLeastInformation = 1e-9;

// Kalman's filter and the Rauch-Tung-Striebel smoother, for g_b = memory g_{b-1} + N(0, step), seen
// as `seen` with these informations. Returns the log marginal likelihood.
double posterior_means(const Vector& seen, const Vector& informations, double memory, double step,
                       Vector& means) {
  const Index bins = length(seen);
  Vector gains(bins);
  double mean = 0, variance = memory > 0 ? kVagueVariance : step, deviance = 0;
  for (Index b = 0; b < bins; ++b) {
    const double growth = 1 + variance * informations[b], miss = seen[b] - mean;
    deviance += std::log(growth) + miss * miss * informations[b] / growth;
    variance /= growth;
    means[b] = mean + variance * informations[b] * miss;
    gains[b] = memory > 0 ? variance / (variance + step) : 0;
    mean = memory * means[b], variance = memory * variance + step;
  }
  for (Index b = bins - 2; b >= 0; --b) means[b] += gains[b] * (means[b + 1] - means[b]);
  return -deviance / 2;
}

Vector centred(Vector values, const Vector& weights) {
  const double mean = dot(values, weights) / total(weights);
  for (double& value : values) value -= mean;
  return values;
}

Vector shrunk(const Vector& seen, const Vector& informations, bool is_ordered) {
  const Index bins = length(seen);
  std::array<Vector, kPriorDeviations.size()> means;
  Vector evidence(means.size());
  for (Index k = 0; k < length(means); ++k) {
    const double step = kPriorDeviations[k] * kPriorDeviations[k] / (is_ordered ? bins : 4);
    means[k].resize(bins);
    evidence[k] = posterior_means(seen, informations, is_ordered, step, means[k]);
  }
  evidence[0] += std::log(kEvenNoiseOdds);
  const Vector shares = posterior_of(std::move(evidence));
  Vector sum(bins, 0.0);
  for (Index k = 0; k < length(means); ++k) sum = plus(std::move(sum), means[k], shares[k]);
  return centred(std::move(sum), informations);
}

// Equal values share the bin of their middle rank. Returns the bins' centres.
Vector cut_into_bins(const Vector& values, const Vector& weights, std::vector<Index>& bins) {
  std::vector<Index> order = first_indices(length(values));
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return values[a] < values[b]; });
  const double all = total(weights), count = std::clamp(all / kBinWeight, 1.0, kMostBins);
  Vector centres;
  double below = 0, last = -1, held = 0;
  for (Index begin = 0, end = 0; begin < length(order); begin = end) {
    const double value = values[order[begin]];
    double tied = 0;
    for (; end < length(order) && values[order[end]] == value; ++end) tied += weights[order[end]];
    const double bin = std::floor((below + tied / 2) / all * std::round(count));
    if (bin > last) centres.push_back(value), last = bin, held = 0;
    below += tied, held += tied;
    if (tied > 0) centres.back() += tied / held * (value - centres.back());
    for (Index k = begin; k < end; ++k) bins[order[k]] = length(centres) - 1;
  }
  return centres;
}

}  // namespace

LocalScale::LocalScale(const Covariates& covariates, const std::vector<Index>& rows,
                       const Vector& weights)
    : effects_(covariates.levels.size()) {
  Vector values(rows.size());
  for (Index c = 0; c < length(effects_); ++c) {
    Effect& effect = effects_[c];
    const Index levels = covariates.levels[c];
    effect.bins.resize(rows.size());
    for (Index i = 0; i < length(rows); ++i) values[i] = covariates.values(rows[i], c);
    if (levels == 0) effect.centres = cut_into_bins(values, weights, effect.bins);
    for (Index i = 0; levels > 0 && i < length(rows); ++i) {
      effect.bins[i] = static_cast<Index>(std::clamp(values[i], 0.0, levels - 1.0));
    }
    effect.values.assign(levels > 0 ? levels : length(effect.centres), 0.0);
  }
}

void LocalScale::improve(double* scores, const double* informations, double* logs) {
  for (Effect& effect : effects_) {
    const Index bins = length(effect.values), count = length(effect.bins);
    Vector seen(bins, 0.0), information(bins, kLeastInformation);
    for (Index i = 0; i < count; ++i) {
      seen[effect.bins[i]] += scores[i], information[effect.bins[i]] += informations[i];
    }
    for (Index b = 0; b < bins; ++b) {
      seen[b] =
          effect.values[b] + std::clamp(seen[b] / information[b], -kLongestStep, kLongestStep);
    }
    const Vector values = shrunk(centred(seen, information), information, !effect.centres.empty());
    for (Index i = 0; i < count; ++i) {
      const double change = values[effect.bins[i]] - effect.values[effect.bins[i]];
      logs[i] += change, scores[i] -= informations[i] * change;
    }
    effect.values = values;
  }
}

LocalDeviation::LocalDeviation(const Vector& residuals, const Vector& weights,
                               const Covariates& covariates, const std::vector<Index>& rows)
    : scale_(covariates, rows, weights) {
  const Index count = length(residuals);
  const double n = total(weights);
  Vector sizes(count), logs(count, 0.0), squares(count), scores(count);
  for (Index i = 0; i < count; ++i) sizes[i] = std::sqrt(weights[i]) * residuals[i];
  const double unit = largest_magnitude(sizes);
  if (unit == 0) return;
  for (int step = 0;; ++step) {
    for (Index i = 0; i < count; ++i) {
      const double z = sizes[i] / unit * std::exp(-logs[i]);
      squares[i] = z * z;
    }
    const double variance = total(squares) / n;
    deviation_ = unit * std::sqrt(variance);
    if (step == kDeviationSteps) return;
    // Under heavy tails the squares scatter more than normal ones do, and so tell less.
    double dispersion = 0;
    for (Index i = 0; i < count; ++i) {
      scores[i] = squares[i] / variance - weights[i];
      if (weights[i] > 0) dispersion += scores[i] * scores[i] / weights[i] / (2 * n);
    }
    dispersion = std::max(dispersion, 1.0);
    scores = scaled(std::move(scores), 1 / dispersion);
    scale_.improve(scores.data(), scaled(weights, 2 / dispersion).data(), logs.data());
  }
}

Vector LocalDeviation::at(const MatrixView& covariates) const {
  Vector found(covariates.rows);
  for (Index i = 0; i < covariates.rows; ++i)
    found[i] = deviation_ * std::exp(scale_.log_at(covariates, i));
  return found;
}

double LocalScale::log_at(const MatrixView& covariates, Index row) const {
  double sum = 0;
  for (Index c = 0; c < length(effects_); ++c) {
    const Effect& effect = effects_[c];
    const double x = covariates(row, c);
    if (!effect.centres.empty()) {
      sum += Between(effect.centres, x).of(effect.values);
    } else if (x >= 0 && x < length(effect.values)) {
      sum += effect.values[static_cast<Index>(x)];
    }
  }
  return sum;
}

}  // namespace itl::regression::noise
