#include "regression/local/blend.hpp"

#include <cmath>
#include <optional>

#include "infra/simd.hpp"
#include "regression/local/tuning.hpp"

namespace itl::regression::local {
namespace {

// The ladder runs from the straight line, through this share of the range, to this share of the
// gap between observations.
constexpr double kTopRung = 0.4, kLastRung = 0.7;
// In units of the noise's variance: the cost of halving the width, and of a wholly straight line.
constexpr double kOctaveCost = 3.7, kLineCost = 2;
// The scale of the window in which a step down is judged, in its widths.
constexpr double kWindow = 1.2;
// Where a blend has several rungs to choose from, half a row's precision is enough.
constexpr double kBlendPrecision = 0.5;
// Errors are judged against the local variance, with this share of the overall one where that is
// larger, since a local variance is often too small by chance.
constexpr double kOverallShare = 0.5;

// sum_j values[j] (1 + t) exp(-t), with t = |x_i - x_j| / scale, at each of the ascending places.
Vector window_sums(const double* x, const Vector& values, double scale) {
  const Index n = length(values);
  Vector steps(n + kMaxLanes), decays(n + kMaxLanes), sums = values;
  for (Index i = 1; i < n; ++i) steps[i] = std::min((x[i] - x[i - 1]) / scale, 100.0);
  for (Index i = 0; i < n; i += simd::kLanes)
    simd::store(&decays[i], simd::exp(-simd::load(&steps[i])));
  for (const Index way : {1, -1}) {
    double plain = 0, sloped = 0;
    for (Index k = 1, i = way > 0 ? 1 : n - 2; k < n; ++k, i += way) {
      const Index gap = way > 0 ? i : i + 1;
      plain += values[i - way] + 1e-100;  // Subnormal numbers are slow.
      sloped = (sloped + plain * steps[gap]) * decays[gap];
      plain *= decays[gap];
      sums[i] += plain + sloped;
    }
  }
  return sums;
}

// One width's fits at every site, each widened by those of the rung above.
struct Rung {
  double width = kInfinity;
  std::vector<LeftOut> left_out;
  Vector fits, trusts;
  Vector corrections;   // The multiple of the step from the rung above that is added to a fit.
  Vector variances;     // Of the fits before they were widened.
  double log_mass = 0;  // The mean over the rows.
};

class Ladder {
 public:
  Ladder(const Layout& layout, const Sites& sites, const Extent& extent, double ratio, double floor,
         const Vector& variances, Context& context)
      : sites_(sites),
        n_(sites.count()),
        weight_(total(sites.weights)),
        ratio_(ratio),
        smoother_(layout, sites.places, sites.weights, sites.means, 1) {
    Rung mean;
    mean.left_out = left_out_means(sites);
    mean.fits.assign(n_, mean_of(smoother_)), mean.trusts.assign(n_, 1.0);
    if (!variances.empty()) {
      const Vector of_sums = sites.variances_of_sums(variances);
      noise_.emplace(sites.places, column_of(of_sums), true);
      mean.variances.assign(n_, total(of_sums) / weight_ / weight_);
    }
    rungs_.push_back(std::move(mean));
    double occupied = 0, observations = 0;
    for (Index s = 0; s < n_; ++s) {
      if (sites.singles[s] > 0) ++occupied, observations += sites.weights[s] / sites.singles[s];
    }
    const double last = extent.gap * std::max(kLastRung * occupied / observations, kNarrowest);
    add_rung(kWidest * extent.range, context);
    for (double h = kTopRung * extent.range; h > std::max(last, floor); h /= ratio)
      add_rung(h, context);
  }

  Blend blend(const Vector& variances, double caution, double range) const {
    Blend blend{std::vector<LeftOut>(n_), {Vector(n_), {}}, Vector(n_), 0, 0};
    const auto [best, least] = best_rung();
    blend.best_width = rungs_[best].width;
    const double overall = least / sites_.total_say() + 1e-14;
    Vector units(n_, 1 / overall);
    for (Index s = 0; s < length(variances); ++s) {
      units[s] = 1 / (variances[s] + kOverallShare * std::max(overall - variances[s], 0.0));
    }
    const Columns shares = shares_of(scores(scaled(std::move(units), 1 / caution)));
    for (Index k = kLine; k < length(rungs_); ++k) {
      const double log_width = std::log(std::min(rungs_[k].width, range));
      for (Index s = 0; s < n_; ++s) {
        blend.left_out[s].add(shares(s, k), left_out(k, s));
        blend.curve.values[s] += shares(s, k) * fit(k, s);
        blend.widths[s] += shares(s, k) * log_width;
        if (shares(s, k) > 0.01) blend.narrowest = rungs_[k].width;
      }
    }
    for (Index s = 0; s < n_; ++s) {
      blend.widths[s] = std::exp(blend.widths[s]);
      blend.left_out[s].support = rungs_[best].left_out[s].support;
    }
    if (noise_) blend.curve.errors = errors(shares, blend.curve.values);
    return blend;
  }

 private:
  static constexpr Index kLine = 1;  // Rung 0 is the mean, which only stands in for lack of rows.

  void add_rung(double width, Context& context) {
    const LocalFits fits = smoother_.at_sites(first_indices(n_), {width}, context);
    Rung rung{width, rungs_.back().left_out, rungs_.back().fits, Vector(n_), Vector(n_), {}};
    if (noise_) rung.variances = smoother_.variances(*noise_, nullptr, {width}, fits, context);
    const double extrapolation = length(rungs_) > kLine + 1 ? 1 / (ratio_ * ratio_ - 1) : 0;
    Vector masses(n_ + kMaxLanes, 1.0);
    for (Index s = 0; s < n_; ++s) {
      const auto [support, own] = leave_one_out(sites_, s, fits.precisions[s], fits.numerators[s]);
      rung.left_out[s].move_towards(own, trust(support));
      rung.left_out[s].support = support;
      const double precision = fits.precisions[s] + sites_.weights[s] + 1e-100;
      masses[s] = std::max(fits.masses[s] + sites_.weights[s], precision);
      const double value = (fits.numerators[s] + sites_.weights[s] * sites_.means[s]) / precision;
      rung.trusts[s] = trust(precision / kBlendPrecision);
      rung.fits[s] += rung.trusts[s] * (value - rung.fits[s]);
      // Where the rows lie to one side, a full correction adds more error than it removes.
      rung.corrections[s] = extrapolation * precision / masses[s];
      if (noise_) rung.variances[s] /= precision * precision;
    }
    simd::Vec logs{};
    for (Index s = 0; s < n_; s += simd::kLanes) {
      logs += simd::load_first(&sites_.weights[s], n_ - s) * simd::log(simd::load(&masses[s]));
    }
    rung.log_mass = simd::sum(logs) / weight_;
    rungs_.push_back(std::move(rung));
  }

  double fit(Index k, Index s) const {
    return rungs_[k].fits[s] +
           rungs_[k].corrections[s] * (rungs_[k].fits[s] - rungs_[k - 1].fits[s]);
  }

  LeftOut left_out(Index k, Index s) const {
    LeftOut found = rungs_[k].left_out[s];
    found.move_towards(rungs_[k - 1].left_out[s], -rungs_[k].corrections[s]);
    return found;
  }

  // The rung whose uncorrected fits have the least loss, and that loss.
  std::pair<Index, double> best_rung() const {
    std::pair<Index, double> best{kLine, kInfinity};
    for (Index k = kLine; k < length(rungs_); ++k) {
      double loss = 0;
      for (Index s = 0; s < n_; ++s) loss += rungs_[k].left_out[s].loss(sites_, s);
      if (loss < best.second) best = {k, loss};
    }
    return best;
  }

  Columns scores(const Vector& units) const {
    Columns scores(n_, length(rungs_), -kLineCost);
    Vector running(n_, 0.0), losses(n_), gains(n_);
    for (Index k = kLine; k < length(rungs_); ++k) {
      for (Index s = 0; s < n_; ++s) {
        const double loss = left_out(k, s).loss(sites_, s) * units[s];
        gains[s] = losses[s] - loss, losses[s] = loss;
      }
      if (k == kLine) continue;
      running = plus(std::move(running),
                     window_sums(sites_.places.col(0), gains, kWindow * rungs_[k].width));
      // A step that loses few rows, as between a far value and the rest, counts as part of one.
      const double lost = rungs_[k - 1].log_mass - rungs_[k].log_mass;
      const double part = std::clamp(2 * lost / std::log(ratio_), 1e-3, 1.0);
      const double cost = k > kLine + 1 ? part * kOctaveCost * std::log2(ratio_) : 0;
      for (Index s = 0; s < n_; ++s) scores(s, k) = (running[s] -= cost) + 2 * std::log(part);
    }
    return scores;
  }

  Columns shares_of(Columns scores) const {
    for (Index s = 0; s < n_; s += simd::kLanes) {
      const auto at = [&](Index k) { return simd::load(scores.col(k) + s); };
      simd::Vec best = at(kLine), sum{};
      for (Index k = kLine; k < scores.cols(); ++k) best = simd::max(best, at(k));
      for (Index k = kLine; k < scores.cols(); ++k) {
        const simd::Vec behind = at(k) - best;
        simd::store(scores.col(k) + s, behind > -100 ? simd::exp(behind / 2) : simd::Vec{});
        sum += at(k);
      }
      for (Index k = kLine; k < scores.cols(); ++k) simd::store(scores.col(k) + s, at(k) / sum);
    }
    return scores;
  }

  // The variance of the blend at fixed shares, plus that of the rungs about it. Two Gaussian
  // kernels whose means have the variances u and v have the covariance u v sqrt(2 / (u² + v²)).
  Vector errors(const Columns& shares, const Vector& values) const {
    Vector errors(n_);
    std::vector<std::pair<double, double>> parts;  // An unwidened fit's multiple and variance.
    for (Index s = 0; s < n_; ++s) {
      double variance = 0, passed = 0;
      parts.clear();
      for (Index k = length(rungs_) - 1; k >= 0; --k) {
        const double share = k >= kLine ? shares(s, k) : 0;
        const double correction = k >= kLine ? share * rungs_[k].corrections[s] : 0;
        if (share > 0) variance += share * (fit(k, s) - values[s]) * (fit(k, s) - values[s]);
        const double own = passed + share + correction, part = own * rungs_[k].trusts[s];
        passed = own - part - correction;
        const double u = rungs_[k].variances[s];
        if (!(part * part * u > 1e-8 * variance && u > 0)) continue;
        for (const auto& [other, v] : parts)
          variance += 2 * part * other * u * std::sqrt(2 / (1 + u / v * (u / v)));
        variance += part * part * u;
        parts.emplace_back(part, u);
      }
      errors[s] = std::sqrt(std::max(variance, 0.0));
    }
    return errors;
  }

  const Sites& sites_;
  Index n_;
  double weight_, ratio_;
  Smoother smoother_;
  std::optional<engine::Engine> noise_;
  std::vector<Rung> rungs_;
};

}  // namespace

Blend blend_of(const Layout& layout, const Sites& sites, const Extent& extent, double ratio,
               double floor, const Vector& variances, double caution, Context& context) {
  return Ladder(layout, sites, extent, ratio, floor, variances, context)
      .blend(variances, caution, extent.range);
}

}  // namespace itl::regression::local
