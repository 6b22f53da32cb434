#include "streams/filters/kernel_fit.hpp"

#include <cmath>

#include "infra/eigen.hpp"
#include "infra/random.hpp"
#include "stats/decompositions.hpp"
#include "stats/quantile.hpp"

#include <Eigen/Cholesky>

namespace itl::streams {
namespace {

using Eigen::ArrayXd, Eigen::MatrixXd, Eigen::VectorXd;

// The constants were set on seeds 0 and 1 of bench/accuracy/kernel_filter.py.
constexpr Index kSearchCentres = 128;  // While the metric and the width are sought.
constexpr Index kSamplesPerCentre = 4;
// Centres are added until the mean squared distance to the nearest is this share of width². Six
// times as much loses 15 dB on some sines. At kBarelyCovered, they can just show a fine pattern.
constexpr double kCovered = 0.005, kBarelyCovered = 0.1;
constexpr double kLeastSlope = 1e-3;  // Of the steepest direction's, both squared.
constexpr double kJitter = 1e-6;      // On the diagonal of the centres' kernel matrix.
constexpr double kLinearRidge = 1e-3;
constexpr Index kGramBand = 128;  // Samples whose features are held at once.

constexpr Index kNoiseSpan = 64;  // Consecutive samples that share a level of noise.
// No span counts as quieter than this times the spans' lower quartile, or this share of d's spread.
constexpr double kUsualNoise = 1.2, kLeastNoise = 1e-4;
constexpr double kHalfWeight = 6;  // The error, in deviations, at which a Cauchy factor is ½.

// The transformed inputs have a total variance of 1.
double squared_width_at(Index rung) { return std::exp2(static_cast<double>(rung - 16)); }
double ridge_at(Index rung) { return std::exp2(2 * static_cast<double>(rung - 11)); }

double quantile_of(const ArrayXd& values, double share) {
  return stats::quantile(Vector(values.begin(), values.end()), share);
}

// The deviation of the errors in each sample's span.
ArrayXd local_noise(const ArrayXd& errors) {
  const Index count = errors.size(), spans = std::max<Index>(1, count / kNoiseSpan);
  ArrayXd noise(count);
  for (Index k = 0; k < spans; ++k) {
    const Index begin = k * count / spans, size = (k + 1) * count / spans - begin;
    noise.segment(begin, size) = 1.48 * quantile_of(errors.segment(begin, size).abs(), 0.5);
  }
  return noise;
}

// Steps down while that improves the fit, or else up.
template <class Improves>
void climb(Improves improves) {
  const Index step = improves(-1) ? -1 : 1;
  while (improves(step)) continue;
}

// A transform of the standardised inputs, and centres in the order of k-means++ seeding.
struct Geometry {
  MatrixXd transform;
  MatrixXd points;  // Transformed, one a row.
  ArrayXd nearest;  // The squared distance of each to its nearest centre.
  std::vector<Index> centres;
  Vector gaps;  // The mean squared distance to the nearest centre, after each.
};

// The normal equations of one set of features.
struct Design {
  KernelFeatures features;
  MatrixXd gram;   // Of the features and, last, the target. Lower half.
  MatrixXd prior;  // The centres' kernel matrix.
  double half_log_prior;
};

struct Candidate {
  KernelRungs rungs;
  double cost = kInfinity;  // Minus the log marginal likelihood, with the noise at its best.
  KernelFeatures features;
  MatrixXd factor;  // Cholesky's, of the Gram matrix with its ridge.
};

class KernelSearch {
 public:
  KernelSearch(const MatrixView& samples, KernelFeatures present, const Vector& weights)
      : count_(samples.rows),
        axes_(samples.cols - 1),
        x_(axes_, count_),
        desired_(count_),
        base_(axes_) {
    ArrayXd errors(count_);
    MatrixXd slopes(axes_, count_);
    Vector features(present.size());
    for (Index n = 0; n < count_; ++n) {
      for (Index j = 0; j < axes_; ++j) x_(j, n) = samples(n, j);
      desired_[n] = samples(n, axes_);
      present.fill(&x_(0, n), features.data());
      errors[n] = desired_[n] - dot(features, weights);
      present.slope(features.data(), weights.data(), &slopes(0, n));
    }
    level_ = quantile_of(desired_, 0.5);
    unit_ = std::max(quantile_of((desired_ - level_).abs(), 0.75), kSmallestWidth);
    shares_ = weigh(errors, errors).square();
    shares_ /= shares_.sum();
    Random random(count_);
    speeds_ = shares_;
    for (double& speed : speeds_) speed /= -std::log(random.uniform());
    standardise();
    find_directions(present, slopes / unit_);
  }

  // The best ridge near that of `rungs`, at their metric and width.
  Candidate best_ridge(KernelRungs rungs, Index most) {
    const Design design = design_at(rungs, most);
    Candidate best{rungs, kInfinity, design.features, {}};
    MatrixXd factor;
    const auto improves = [&](Index ridge) {
      if (ridge < 0 || ridge >= KernelRungs::kRidges) return false;
      const double cost = cost_of(design, ridge_at(ridge), factor) + penalty_of(rungs.metric);
      if (!(cost < best.cost)) return false;
      best.cost = cost;
      best.rungs.ridge = ridge;
      best.factor.swap(factor);
      return true;
    };
    improves(rungs.ridge);
    climb([&](Index step) { return improves(best.rungs.ridge + step); });
    return best;
  }

  // The rung of the narrowest width that the centres cover.
  Index narrowest(Index metric) {
    const double gap = geometry_of(metric, kSearchCentres).gaps.back();
    Index rung = 0;
    while (rung + 1 < KernelRungs::kWidths && squared_width_at(rung) < gap / kBarelyCovered) ++rung;
    return rung;
  }

  // Weighs the samples again, by their errors in this fit and in the same fit without them.
  void reweigh(Candidate& fit) {
    const Index size = fit.features.size();
    const auto factor = fit.factor.topLeftCorner(size, size).triangularView<Eigen::Lower>();
    ArrayXd errors(count_), leverages(count_);
    for_each_band(fit.features, [&](Index begin, auto band) {
      factor.solveInPlace(band);
      const Index rows = band.cols();
      errors.segment(begin, rows) = (fit.factor.row(size).head(size) * band).transpose();
      leverages.segment(begin, rows) = band.colwise().squaredNorm().transpose();
    });
    errors = desired_ - level_ - unit_ * errors;
    weigh(errors, errors / (1 - leverages * roots_.square()).max(1e-6));
  }

  // The factor's last row holds L⁻¹ Φᵀ d, and then the root of the penalised sum of squares.
  KernelFit conclude(Candidate best) const {
    const Index size = best.features.size();
    Columns result(size, size);
    Eigen::Map<MatrixXd, 0, Eigen::OuterStride<>> root(result.col(0), size, size,
                                                       Eigen::OuterStride<>(result.stride()));
    root.setIdentity();
    best.factor.topLeftCorner(size, size)
        .transpose()
        .triangularView<Eigen::Upper>()
        .solveInPlace(root);
    VectorXd weights = unit_ * (root * best.factor.row(size).head(size).transpose());
    weights[0] += level_;
    return {std::move(best.features), best.rungs, Vector(weights.begin(), weights.end()),
            std::move(result),        noise_,     loudest_};
  }

 private:
  // A sample's weight is 1 / σ² for the noise σ of its span, so bursts count for little, as do
  // samples of a system that has since changed. Two Cauchy factors then discount outliers. The
  // second finds those that lie so far from other samples that the fit passes through them.
  // Returns the root of those two factors.
  ArrayXd weigh(const ArrayXd& errors, const ArrayXd& held_out) {
    ArrayXd noise = local_noise(held_out);
    noise_ = std::max(kUsualNoise * quantile_of(noise, 0.25), kLeastNoise * unit_);
    noise = noise.max(noise_);
    const auto cauchy = [&](const ArrayXd& e) -> ArrayXd {
      return (1 + (e / noise / kHalfWeight).square()).rsqrt();
    };
    loudest_ = noise.maxCoeff();
    const ArrayXd soundness = cauchy(errors) * cauchy(held_out);
    roots_ = soundness * (noise_ / noise);
    return soundness;
  }

  // Calls body(begin, band) with the features of some samples, one a column.
  template <class Body>
  void for_each_band(KernelFeatures& features, Body body) const {
    MatrixXd band(features.size(), kGramBand);
    for (Index begin = 0; begin < count_; begin += kGramBand) {
      const Index rows = std::min(kGramBand, count_ - begin);
      for (Index n = 0; n < rows; ++n) features.fill(&x_(0, begin + n), &band(0, n));
      body(begin, band.leftCols(rows));
    }
  }

  // Far inputs are drawn in first, or a few spikes would set the scale.
  void standardise() {
    standard_ = x_.transpose();
    for (Index j = 0; j < axes_; ++j) {
      auto column = standard_.col(j).array();
      const double low = quantile_of(column, 0.1), high = quantile_of(column, 0.9);
      if (high > low) column = column.max(low - 3 * (high - low)).min(high + 3 * (high - low));
      const double origin = column[count_ - 1];  // So that a constant column becomes exactly 0.
      const double mean = base_.means[j] = origin + ((column - origin) * shares_).sum();
      const double variance = ((column - mean).square() * shares_).sum();
      base_.scales[j] = variance > kSilence ? 1 / std::sqrt(variance) : 0;
      column = (column - mean) * base_.scales[j];
    }
  }

  // For a Gaussian process, the covariance of the gradient is proportional to the kernel's metric.
  void find_directions(const KernelFeatures& present, const MatrixXd& slopes) {
    MatrixXd back(axes_, axes_);  // From the slopes in T s to those in the new s.
    for (Index j = 0; j < axes_; ++j) {
      const double ratio = base_.scales[j] > 0 ? present.scales[j] / base_.scales[j] : 0;
      for (Index k = 0; k < axes_; ++k) back(j, k) = ratio * present.transform(j, k);
    }
    MatrixXd centred = back * slopes;
    centred.colwise() -= (centred * shares_.matrix()).eval();
    centred *= shares_.sqrt().matrix().asDiagonal();
    MatrixXd scatter = centred * centred.transpose();
    scatter /= scatter.trace();
    if (!scatter.allFinite()) scatter.setIdentity();
    directions_ = stats::spectrum_of({scatter.data(), axes_, axes_, 1, axes_});
  }

  // The metrics are that covariance to the powers 0, ½ and 1.
  const Geometry& geometry_of(Index metric, Index most) {
    if (!geometries_[metric]) geometries_[metric] = start_geometry(metric);
    seed_centres(*geometries_[metric], most);
    return *geometries_[metric];
  }

  Geometry start_geometry(Index metric) const {
    MatrixXd transform(axes_, axes_);
    for (Index k = 0; k < axes_; ++k) {
      const double slope = directions_.values[k] / directions_.values.back() + kLeastSlope;
      const double stretch = std::pow(slope, 0.25 * static_cast<double>(metric));
      for (Index j = 0; j < axes_; ++j) transform(j, k) = stretch * directions_.vectors(j, k);
    }
    MatrixXd points = standard_ * transform;
    const double variance = (points.rowwise().squaredNorm().array() * shares_).sum();
    const double factor = variance > kSilence ? 1 / std::sqrt(variance) : 0;
    return {factor * transform, factor * points, ArrayXd::Constant(count_, 1e100), {}, {}};
  }

  // The next centre wins a race of exponential times, at rates of weight × squared distance.
  void seed_centres(Geometry& geometry, Index most) const {
    auto& [transform, points, nearest, centres, gaps] = geometry;
    ArrayXd squares(count_);
    while (length(centres) < std::min(most, count_ / 2)) {
      squares = nearest * speeds_;
      const double* first = squares.data();
      const Index winner = std::find(first, first + count_ - 1, squares.maxCoeff()) - first;
      squares.setZero();
      for (Index j = 0; j < axes_; ++j)
        squares += (points.col(j).array() - points(winner, j)).square();
      nearest = nearest.min(squares);
      centres.push_back(winner);
      gaps.push_back((nearest * shares_).sum());
    }
  }

  Design design_at(KernelRungs rungs, Index most) {
    const Geometry& geometry = geometry_of(rungs.metric, most);
    const double squared_width = squared_width_at(rungs.width), width = std::sqrt(squared_width);
    KernelFeatures features = base_;
    Index& count = features.count = 1;
    while (count < std::min(most, length(geometry.gaps)) &&
           geometry.gaps[count - 1] > kCovered * squared_width)
      ++count;
    for (Index j = 0; j < axes_; ++j) {
      for (Index k = 0; k < axes_; ++k) features.transform(k, j) = geometry.transform(k, j) / width;
      for (Index k = 0; k < count; ++k)
        features.centres(k, j) = geometry.points(geometry.centres[k], j) / width;
    }
    MatrixXd prior(count, count);
    for (Index k = 0; k < count; ++k) features.fill_at_centre(k, &prior(0, k));
    prior.diagonal().array() += kJitter;
    MatrixXd factor = prior;
    const double half_log_prior =
        factorise(factor) ? factor.diagonal().array().log().sum() : -kInfinity;

    const Index size = features.size();
    const VectorXd targets = (desired_ - level_) * roots_ / unit_;
    MatrixXd gram = MatrixXd::Zero(size + 1, size + 1);
    for_each_band(features, [&](Index begin, auto band) {
      band *= roots_.segment(begin, band.cols()).matrix().asDiagonal();
      gram.topLeftCorner(size, size).selfadjointView<Eigen::Lower>().rankUpdate(band);
      gram.row(size).head(size) += (band * targets.segment(begin, band.cols())).transpose();
    });
    gram.diagonal().head(1 + axes_).array() += kLinearRidge;
    gram(size, size) =
        (1 + 1e-12) * targets.squaredNorm() + 1e-100;  // An exact fit must have a factor too.
    return {std::move(features), std::move(gram), std::move(prior), half_log_prior};
  }

  // With A = Φᵀ Φ + ridge × K, the cost is ½ (n log(dᵀd - dᵀΦ A⁻¹ Φᵀd) + log |A| - log |ridge ×
  // K|).
  double cost_of(const Design& design, double ridge, MatrixXd& factor) const {
    const Index size = design.features.size(), count = design.features.count;
    factor = design.gram;
    factor.block(1 + axes_, 1 + axes_, count, count) += ridge * design.prior;
    if (!factorise(factor)) return kInfinity;
    const ArrayXd logs = factor.diagonal().array().log();
    return static_cast<double>(count_) * logs[size] + logs.head(size).sum() -
           design.half_log_prior - 0.5 * static_cast<double>(count) * std::log(ridge);
  }

  // A metric that was read from these samples pays a nat for each of its entries.
  double penalty_of(Index metric) const {
    return metric > 0 ? 0.5 * static_cast<double>(axes_ * (axes_ + 1)) : 0;
  }

  static bool factorise(MatrixXd& matrix) {
    return Eigen::LLT<Eigen::Ref<MatrixXd>>(matrix).info() == Eigen::Success &&
           matrix.diagonal().allFinite();
  }

  Index count_, axes_;
  MatrixXd x_;         // One sample a column.
  MatrixXd standard_;  // One a row.
  ArrayXd desired_;
  double level_, unit_;
  double noise_, loudest_;  // That of a sample whose weight is 1, and of the worst span.
  ArrayXd roots_;           // Of the weights.
  ArrayXd shares_;  // In the inputs' moments, which only outliers stay out of. They add up to 1.
  ArrayXd speeds_;  // In the race to become a centre.
  KernelFeatures base_;  // With the means and scales, and no centres.
  stats::Spectrum directions_;
  std::optional<Geometry> geometries_[KernelRungs::kMetrics];
};

}  // namespace

std::optional<KernelFit> fit_kernels(const MatrixView& samples, KernelFeatures features,
                                     const Vector& weights, KernelRungs rungs) {
  const Index metrics = features.inputs() > 1 ? KernelRungs::kMetrics : 1;
  KernelSearch search(samples, std::move(features), weights);
  Index centres = kSearchCentres;
  Candidate best = search.best_ridge(rungs, centres);
  const auto improves = [&](Index metric, Index width, Index ridge) {
    if (metric < 0 || metric >= metrics || width < 0 || width >= KernelRungs::kWidths) return false;
    ridge = std::clamp<Index>(ridge, 0, KernelRungs::kRidges - 1);
    Candidate other = search.best_ridge({metric, width, ridge}, centres);
    if (!(other.cost < best.cost)) return false;
    best = std::move(other);
    return true;
  };
  const auto widens = [&](Index step) {
    return improves(best.rungs.metric, best.rungs.width + step, best.rungs.ridge - step);
  };
  climb([&](Index step) {
    return improves(best.rungs.metric + step, rungs.width, best.rungs.ridge);
  });
  // Wide kernels see a fine pattern as noise, and no small step would find it.
  const Index narrowest = search.narrowest(best.rungs.metric);
  if (narrowest + 2 < rungs.width) improves(best.rungs.metric, narrowest, KernelRungs{}.ridge);
  climb(widens);
  if (!(best.cost < kInfinity)) return {};

  // The last fit may have more centres, and many more can support narrower kernels.
  search.reweigh(best);
  centres = std::clamp(samples.rows / kSamplesPerCentre, centres, KernelFeatures::kMostCentres);
  best = search.best_ridge(best.rungs, centres);
  if (best.features.count == KernelFeatures::kMostCentres) widens(-1);
  if (!(best.cost < kInfinity)) return {};
  return search.conclude(std::move(best));
}

}  // namespace itl::streams
