#include "density/column/search.hpp"

#include <cmath>
#include <map>

#include "density/tuning.hpp"
#include "infra/simd.hpp"
#include "stats/quantile.hpp"

namespace itl::density {
namespace {

using simd::kLanes, simd::Vec;

constexpr double kProposalReach = 3.5, kCovered = 2;  // In widths.

// A kernel of one row that may be added. Proposals of one scale follow each other by place.
struct Proposal {
  Kernel kernel;
  ExpectedCounts part;
  Index scale;
};

std::vector<Proposal> proposals_for(const Cells& cells) {
  std::vector<Proposal> proposals;
  for (Index scale = 1; scale < cells.size; scale *= 2) {
    for (Index b = 0; b < cells.size + scale - 1; b += scale) {
      const Index at = std::min(b, cells.size - 1);
      const double origin = cells.middles[at];
      const double left = at >= scale ? origin - cells.middles[at - scale] : kInfinity;
      const double right = at + scale < cells.size ? cells.middles[at + scale] - origin : kInfinity;
      const double unit = std::min({left, right, cells.high - cells.low});
      if (exceeds(0.6 * cells.narrowest[at], unit)) continue;
      const Kernel kernel{origin, std::max(unit, cells.narrowest[at]), -kLogSqrt2Pi};
      proposals.push_back(
          {kernel, ExpectedCounts(kernel, cells, kProposalReach * kProposalReach / 2), scale});
    }
  }
  return proposals;
}

// The likelihood's derivatives in a proposal's weight, at 0.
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

Score score_of(const ExpectedCounts& proposal, const KernelFit& fit) {
  Vec slope{}, squares{}, cubes{};
  for (Index b = proposal.begin; b < proposal.end; b += kLanes) {
    const Vec count = simd::load(&proposal.counts[b - proposal.begin]);
    const Vec share = count * simd::load(&fit.inverse()[b]);
    slope += share * simd::load(&fit.cells().counts[b]) - count;
    squares += share * count, cubes += share * share * count;
  }
  const double information = simd::sum(squares);
  return {simd::sum(slope), information, simd::sum(cubes) / information};
}

// The part of a proposal's information that the present kernels could supply by moving, which the
// efficient score leaves out.
double explained(const ExpectedCounts& proposal, const KernelFit& fit, const Columns& covariance) {
  std::vector<Index> parameters;
  Vector products;
  for (Index k = 0; k < length(fit.parts()); ++k) {
    const ExpectedCounts& part = fit.parts()[k];
    const Index begin = std::max(proposal.begin, part.begin),
                end = std::min(proposal.end, part.end);
    if (begin >= end) continue;
    Vec sums[kParameters] = {};
    for (Index b = begin; b < end; b += kLanes) {
      Vec term = simd::load(&proposal.counts[b - proposal.begin]) * simd::load(&fit.inverse()[b]) *
                 simd::load(&part.counts[b - part.begin]);
      for (Vec& sum : sums) sum += term, term *= simd::load(&part.places[b - part.begin]);
    }
    for (Index p = 0; p < kParameters; ++p) {
      parameters.push_back(kParameters * k + p), products.push_back(simd::sum(sums[p]));
    }
  }
  return stats::quadratic_form(covariance, parameters, products);
}

bool overlap(const Kernel& a, const Kernel& b) {
  return exceeds(kCovered * (a.unit + b.unit), std::abs(a.origin - b.origin));
}

// How many kernels one move may add or take away. Long searches take long strides.
Index stride_of(const KernelFit& fit) { return 1 + length(fit.kernels()) / 6; }

// The normal density with the cells' median and their central 68%.
Kernel first_kernel(const Cells& cells) {
  const Vector middles(cells.middles.begin(), cells.middles.begin() + cells.size);
  const Vector counts(cells.counts.begin(), cells.counts.begin() + cells.size);
  const auto quantile = [&](double share) {
    return stats::weighted_quantile(middles, counts, share);
  };
  const double origin = quantile(0.5), spread = (quantile(0.84) - quantile(0.16)) / 2;
  return {origin, std::max(spread, cells.narrowest[cells.find(origin)]),
          std::log(total(counts)) - kLogSqrt2Pi};
}

class Search {
 public:
  Search(const Cells& cells, Context& context)
      : cells_(cells),
        context_(context),
        proposals_(proposals_for(cells)),
        first_(first_kernel(cells)) {}

  std::vector<Candidate> run() {
    KernelFit fit(cells_, {first_});
    for (Index misses = 0; length(fit.kernels()) < kMostKernels;) {
      const double best = best_, criterion = consider(fit);
      misses = criterion > best + 1 ? 0 : misses + 1;
      if (criterion < best - kPatience || misses > 3) break;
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
  // A narrow kernel had many places to choose from.
  double cost_of(const Kernel& kernel) const {
    return kKernelCost - kSearchCost * std::log(std::min(kernel.unit / first_.unit, 2.0));
  }

  double consider(KernelFit& fit) {
    fit.maximise(context_);
    Vector costs;
    for (const Kernel& kernel : fit.kernels()) costs.push_back(cost_of(kernel));
    const double criterion = fit.log_likelihood() - total(costs);
    const auto [place, is_new] =
        by_size_.try_emplace(length(fit.kernels()), Candidate{fit, criterion, costs});
    if (!is_new && criterion > place->second.criterion) place->second = {fit, criterion, costs};
    best_ = std::max(best_, criterion);
    return criterion;
  }

  std::vector<Kernel> grown(const KernelFit& fit) const {
    std::vector<Score> scores;
    for (const Proposal& proposal : proposals_) scores.push_back(score_of(proposal.part, fit));
    const auto rivals = [&](Index t, Index other) {
      return 0 <= other && other < length(proposals_) &&
             proposals_[other].scale == proposals_[t].scale &&
             exceeds(scores[other].strength(), scores[t].strength());
    };
    const Columns covariance = fit.covariance();
    std::vector<std::pair<double, Kernel>> ranked;
    for (Index t = 0; t < length(proposals_); ++t) {
      Score score = scores[t];
      if (!(score.strength() > 0) || rivals(t, t - 1) || rivals(t, t + 1)) continue;
      score.information =
          std::max(score.information - explained(proposals_[t].part, fit, covariance),
                   0.01 * score.information);
      Kernel kernel = proposals_[t].kernel;
      const double plain = score.slope / scores[t].information;
      kernel.level += std::log(
          std::max({plain, std::min(score.slope / score.information, 0.3 / score.lift), 0.5}));
      const double net_gain = score.gain() - cost_of(kernel);
      if (std::isfinite(net_gain + kernel.level)) ranked.emplace_back(net_gain, kernel);
    }
    std::stable_sort(ranked.begin(), ranked.end(),
                     [](auto& a, auto& b) { return a.first > b.first; });
    std::vector<Kernel> added;
    for (const auto& [net_gain, kernel] : ranked) {
      if (length(added) == stride_of(fit) || (!added.empty() && net_gain < 0)) break;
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
      const ExpectedCounts& part = fit.parts()[k];
      Vector moments(kParameters, 0.0);
      for (Index b = 0; b < part.end - part.begin; ++b) {
        const double u = part.places[b], share = part.counts[b] / part.rows;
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
  std::vector<Proposal> proposals_;
  Kernel first_;
  double best_ = -kInfinity;
  std::map<Index, Candidate> by_size_;
};

}  // namespace

std::vector<Candidate> search_kernels(const Cells& cells, Context& context) {
  return Search(cells, context).run();
}

}  // namespace itl::density
