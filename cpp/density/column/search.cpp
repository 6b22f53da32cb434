#include "density/column/search.hpp"

#include <cmath>
#include <map>
#include <numeric>

#include "density/tuning.hpp"
#include "infra/simd.hpp"

namespace itl::density {
namespace {

using simd::kLanes, simd::Vec;

constexpr double kTrialReach = 3.51, kCovered = 1.97;  // In widths.

// A kernel of one row that may be added. Trials of one scale follow each other by place.
struct Trial {
  Kernel kernel;
  Footprint print;
  Index scale;
};

std::vector<Trial> trials_for(const Cells& cells) {
  std::vector<Trial> trials;
  for (Index scale = 1; scale < cells.size; scale *= 2) {
    for (Index b = 0; b < cells.size + scale - 1; b += scale) {
      const Index at = std::min(b, cells.size - 1);
      const double origin = cells.middles[at];
      const double left = at >= scale ? origin - cells.middles[at - scale] : kInfinity;
      const double right = at + scale < cells.size ? cells.middles[at + scale] - origin : kInfinity;
      const double unit = std::min({left, right, cells.high - cells.low});
      if (unit < 0.61 * cells.narrowest[at]) continue;
      const Kernel kernel{origin, std::max(unit, cells.narrowest[at]), -kLogSqrt2Pi};
      trials.push_back({kernel, Footprint(kernel, cells, kTrialReach * kTrialReach / 2), scale});
    }
  }
  return trials;
}

// The likelihood's derivatives in a trial's weight, at 0.
struct Score {
  double slope = 0, information = 0;
  double lift = 0;  // The typical share by which a weight of 1 raises the cells that it covers.

  double strength() const { return slope > 0 ? slope * slope / information : 0; }
  // Where few rows are expected, a parabola overstates the gain. This is the Poisson one.
  double gain() const {
    const double t = std::max(lift * slope / information, 1e-4);
    return strength() * ((1 + 1 / t) * std::log1p(t) - 1) / t;
  }
};

Score score_of(const Footprint& trial, const KernelFit& fit) {
  Vec slope{}, squares{}, cubes{};
  for (Index b = trial.begin; b < trial.end; b += kLanes) {
    const Vec count = simd::load(&trial.counts[b - trial.begin]);
    const Vec share = count * simd::load(&fit.inverse()[b]);
    slope += share * simd::load(&fit.cells().counts[b]) - count;
    squares += share * count, cubes += share * share * count;
  }
  const double information = simd::sum(squares);
  return {simd::sum(slope), information, simd::sum(cubes) / information};
}

// The part of a trial's information that the present kernels could mimic by moving.
double mimicked(const Footprint& trial, const KernelFit& fit, const Columns& covariance) {
  std::vector<Index> parameters;
  Vector products;
  for (Index k = 0; k < length(fit.footprints()); ++k) {
    const Footprint& print = fit.footprints()[k];
    const Index begin = std::max(trial.begin, print.begin), end = std::min(trial.end, print.end);
    if (begin >= end) continue;
    Vec sums[kParameters] = {};
    for (Index b = begin; b < end; b += kLanes) {
      Vec term = simd::load(&trial.counts[b - trial.begin]) * simd::load(&fit.inverse()[b]) *
                 simd::load(&print.counts[b - print.begin]);
      for (Vec& sum : sums) sum += term, term *= simd::load(&print.places[b - print.begin]);
    }
    for (Index p = 0; p < kParameters; ++p) {
      parameters.push_back(kParameters * k + p), products.push_back(simd::sum(sums[p]));
    }
  }
  return stats::quadratic_form(covariance, parameters, products);
}

bool overlap(const Kernel& a, const Kernel& b) {
  return std::abs(a.origin - b.origin) < kCovered * (a.unit + b.unit);
}

// How many kernels one move may add or take away. Long searches take long strides.
Index stride_of(const KernelFit& fit) { return 1 + length(fit.kernels()) / 6; }

class Search {
 public:
  Search(const Cells& cells, Context& context)
      : cells_(cells),
        context_(context),
        trials_(trials_for(cells)),
        rows_(std::reduce(cells.counts.begin(), cells.counts.begin() + cells.size)) {
    Vector counts(cells.counts.begin(), cells.counts.begin() + cells.size);
    below_.resize(cells.size + 1, 0.0);
    std::partial_sum(counts.begin(), counts.end(), below_.begin() + 1);
    first_ = first_kernel();
  }

  std::vector<Candidate> run() {
    KernelFit fit(cells_, {first_});
    for (Index misses = 0; length(fit.kernels()) < kMostKernels;) {
      const double best = best_, merit = consider(fit);
      misses = merit > best + 1 ? 0 : misses + 1;
      if (merit < best - kPatience || misses > 3) break;
      fit = KernelFit(cells_, grown(fit));
    }
    for (Index size = length(fit.kernels()); size > 1;) {
      fit = KernelFit(cells_, thinned(fit));
      size = length(fit.kernels());
      if (consider(fit) < best_ - 2 * kPatience) break;
    }
    std::vector<Candidate> found;
    for (auto& entry : by_size_) found.push_back(std::move(entry.second));
    return found;
  }

 private:
  Kernel first_kernel() const {
    const auto quantile = [&](double share) {
      const auto reached = std::lower_bound(below_.begin() + 1, below_.end() - 1, share * rows_);
      return cells_.middles[reached - below_.begin() - 1];
    };
    const double origin = quantile(0.499), spread = (quantile(0.841) - quantile(0.159)) / 2;
    return {origin, std::max(spread, cells_.narrowest[cells_.find(origin)]),
            std::log(rows_) - kLogSqrt2Pi};
  }

  // A kernel that is narrow, or covers few of the rows, had many places to choose from.
  double cost_of(const Kernel& kernel) const {
    const double covered = below_[cells_.find(kernel.origin + kCovered * kernel.unit) + 1] -
                           below_[cells_.find(kernel.origin - kCovered * kernel.unit)];
    const double share =
        std::min((covered + 1) / (rows_ + 1), kCoverage * kernel.unit / first_.unit);
    return kKernelCost - kSearchCost * std::log(share);
  }

  double consider(KernelFit& fit) {
    fit.settle(context_);
    Vector costs;
    for (const Kernel& kernel : fit.kernels()) costs.push_back(cost_of(kernel));
    const double merit = fit.log_likelihood() - total(costs);
    const auto [place, is_new] =
        by_size_.try_emplace(length(fit.kernels()), Candidate{fit, merit, costs});
    if (!is_new && merit > place->second.merit) place->second = {fit, merit, costs};
    best_ = std::max(best_, merit);
    return merit;
  }

  std::vector<Kernel> grown(const KernelFit& fit) const {
    std::vector<Score> scores;
    for (const Trial& trial : trials_) scores.push_back(score_of(trial.print, fit));
    const auto rivals = [&](Index t, Index other) {
      return 0 <= other && other < length(trials_) && trials_[other].scale == trials_[t].scale &&
             scores[other].strength() > scores[t].strength();
    };
    const Columns covariance = fit.covariance();
    std::vector<std::pair<double, Kernel>> offers;
    for (Index t = 0; t < length(trials_); ++t) {
      Score score = scores[t];
      if (!(score.strength() > 0) || rivals(t, t - 1) || rivals(t, t + 1)) continue;
      score.information = std::max(score.information - mimicked(trials_[t].print, fit, covariance),
                                   0.01 * score.information);
      Kernel kernel = trials_[t].kernel;
      const double plain = score.slope / scores[t].information;
      kernel.level += std::log(
          std::max({plain, std::min(score.slope / score.information, 0.3 / score.lift), 0.5}));
      const double promise = score.gain() - cost_of(kernel);
      if (std::isfinite(promise + kernel.level)) offers.emplace_back(promise, kernel);
    }
    std::stable_sort(offers.begin(), offers.end(),
                     [](auto& a, auto& b) { return a.first > b.first; });
    std::vector<Kernel> added;
    for (const auto& [promise, kernel] : offers) {
      if (length(added) == stride_of(fit) || (!added.empty() && promise < 0)) break;
      const auto meets = [&kernel = kernel](const Kernel& other) { return overlap(kernel, other); };
      if (std::none_of(added.begin(), added.end(), meets)) added.push_back(kernel);
    }
    added.insert(added.begin(), fit.kernels().begin(), fit.kernels().end());
    return added;
  }

  // Without the kernel whose weight is least sure. Those that it overlaps take over its rows.
  std::vector<Kernel> thinned(const KernelFit& fit) const {
    const Columns covariance = fit.covariance();
    Index weakest = 0;
    double least = kInfinity;
    for (Index k = 0; k < length(fit.kernels()); ++k) {
      const Footprint& print = fit.footprints()[k];
      Vector moments(kParameters, 0.0);
      for (Index b = 0; b < print.end - print.begin; ++b) {
        const double u = print.places[b], share = print.counts[b] / print.rows;
        moments[0] += share, moments[1] += share * u, moments[2] += share * u * u;
      }
      const Index p = kParameters * k;
      const double loss = 0.5 / stats::quadratic_form(covariance, {p, p + 1, p + 2}, moments) -
                          cost_of(fit.kernels()[k]);
      if (loss < least) least = loss, weakest = k;
    }
    std::vector<Kernel> kernels = fit.kernels();
    kernels.erase(kernels.begin() + weakest);
    return kernels;
  }

  const Cells& cells_;
  Context& context_;
  std::vector<Trial> trials_;
  double rows_, best_ = -kInfinity;
  Kernel first_;
  Vector below_;  // The rows before each cell.
  std::map<Index, Candidate> by_size_;
};

}  // namespace

std::vector<Candidate> search_kernels(const Cells& cells, Context& context) {
  return Search(cells, context).run();
}

}  // namespace itl::density
