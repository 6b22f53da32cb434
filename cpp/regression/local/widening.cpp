#include "regression/local/widening.hpp"

#include <cmath>
#include <numeric>

namespace itl::regression::local {
namespace {

// At 1, the tails of three normal columns lost their slopes, and the error rose by half.
constexpr double kLeastLineMass = 0.2;

// Doubles the widths that do not yet span their columns twice over. False if there are none.
bool widen(const Smoother& smoother, Vector& widths) {
  const Vector before = widths;
  for (Index a = 0; a < smoother.layout().axes(); ++a) {
    const Index c = smoother.layout().column_of(a);
    if (before[c] < 2 * smoother.ranges()[a]) widths[c] = 2 * before[c];
  }
  return widths != before;
}

// Calls take(open, widths) for wider and wider kernels. It lowers `left`, the share of each fit
// that is still to be found, and `open` lists where that is not 0.
template <class Take>
void climb_rungs(const Smoother& smoother, const Vector& left, Vector widths, Take take) {
  std::vector<Index> open = first_indices(length(left));
  do {
    open.erase(std::remove_if(open.begin(), open.end(), [&](Index i) { return left[i] == 0; }),
               open.end());
    if (!open.empty()) take(open, widths);
  } while (!open.empty() && widen(smoother, widths));
}

// Adds the share `left` of each query's fit to `found`. Returns the share that found no fit.
Vector add_fits(const Smoother& smoother, const Columns& queries, const Vector& widths, Vector left,
                const engine::Engine* noise, Predictions& found, Context& context) {
  const bool is_first = found.blind.empty(), has_slopes = !smoother.layout().slopes().empty();
  found.blind.resize(left.size());
  climb_rungs(smoother, left, widths, [&](const std::vector<Index>& open, const Vector& rung) {
    const Columns wanted = queries.gather(open.data(), length(open));
    const LocalFits fits = smoother.at(wanted, rung, context);
    const Vector variances =
        noise ? smoother.variances(*noise, &wanted, rung, fits, context) : Vector();
    const bool looks = is_first && rung == widths;
    for (Index k = 0; k < length(open); ++k) {
      const Index i = open[k];
      if (looks) found.blind[i] = 1 - trust(fits.masses[k] / kLeastLineMass);
      if (looks && has_slopes) left[i] -= found.blind[i];
      const double precision = fits.precisions[k],
                   share = left[i] * trust(precision / smoother.needed());
      if (share == 0) continue;
      found.values[i] += share * fits.numerators[k] / precision;
      if (noise) found.errors[i] += share * std::sqrt(variances[k]) / precision;
      left[i] -= share;
    }
  });
  return has_slopes ? plus(std::move(left), found.blind) : left;
}

double sum_of(const double* values, Index count) {
  return std::accumulate(values, values + count, 0.0);
}

}  // namespace

double mean_of(const Smoother& smoother) {
  const Index n = smoother.places().rows();
  return sum_of(smoother.weighted_targets(), n) / sum_of(smoother.weights(), n);
}

std::vector<LeftOut> left_out_means(const Sites& sites) {
  const double weight = total(sites.weights), sum = dot(sites.weights, sites.means);
  std::vector<LeftOut> means(sites.count(), {sum / weight, 0});
  for (Index s = 0; s < sites.count(); ++s) {
    const double own = sites.weights[s];
    const auto [precision, fit] = leave_one_out(sites, s, weight - own, sum - own * sites.means[s]);
    if (precision > 1e-9 * weight) means[s] = fit;
  }
  return means;
}

std::vector<LeftOut> left_out_fits(const Smoother& smoother, const Sites& sites,
                                   const std::vector<Index>& listed, Vector widths,
                                   Context& context) {
  std::vector<LeftOut> found(listed.size());
  Vector left(listed.size(), 1.0);
  const auto take = [&](const std::vector<Index>& open, const Vector& rung) {
    std::vector<Index> wanted;
    for (const Index i : open) wanted.push_back(listed[i]);
    const LocalFits fits = smoother.at_sites(wanted, rung, context);
    for (Index k = 0; k < length(open); ++k) {
      const auto [precision, fit] =
          leave_one_out(sites, wanted[k], fits.precisions[k], fits.numerators[k]);
      const double share = left[open[k]] * trust(precision / smoother.needed());
      found[open[k]].add(share, fit);
      if (found[open[k]].support == kInfinity) found[open[k]].support = precision;
      left[open[k]] -= share;
    }
  };
  climb_rungs(smoother, left, std::move(widths), take);
  const std::vector<LeftOut> means = left_out_means(sites);
  for (Index i = 0; i < length(listed); ++i) found[i].add(left[i], means[listed[i]]);
  return found;
}

Vector squared_bends(const Smoother& smoother, const std::vector<Index>& listed, Vector widths,
                     Context& context) {
  Vector bends(listed.size(), 0.0), left(listed.size(), 1.0);
  const auto slope = [](const LocalFits& fits, Index k, Index a) {
    return fits.of_targets(k, a) - fits.of_one(k, a) * fits.numerators[k] / fits.precisions[k];
  };
  const auto take = [&](const std::vector<Index>& open, const Vector& rung) {
    std::vector<Index> wanted;
    for (const Index i : open) wanted.push_back(listed[i]);
    const LocalFits fits = smoother.at_sites(wanted, rung, context);
    const LocalFits wider = smoother.at_sites(wanted, scaled(rung, 2), context);
    for (Index k = 0; k < length(open); ++k) {
      const double share = left[open[k]] * trust(fits.precisions[k] / smoother.needed());
      if (share == 0 || wider.precisions[k] == 0) continue;
      for (Index a = 0; a < fits.of_one.cols(); ++a) {
        const double change = slope(fits, k, a) - slope(wider, k, a) / 2;
        bends[open[k]] += share * change * change;
      }
      left[open[k]] -= share;
    }
  };
  if (!smoother.layout().slopes().empty()) climb_rungs(smoother, left, std::move(widths), take);
  return bends;
}

Predictions widened_fits(const Smoother& smoother, const Columns& queries, const Vector& widths,
                         const engine::Engine* noise, Context& context) {
  const Index count = queries.rows();
  Predictions found{Vector(count, 0.0), Vector(noise ? count : 0, 0.0)};
  Vector left = add_fits(smoother, queries, widths, Vector(count, 1.0), noise, found, context);
  if (!smoother.layout().slopes().empty() && largest_magnitude(left) > 0) {
    const Layout constant = smoother.layout().without_slopes();
    left = add_fits(Smoother(constant, smoother), queries, widths, std::move(left), noise, found,
                    context);
  }
  found.values = plus(std::move(found.values), left, mean_of(smoother));
  for (Index i = 0; i < count; ++i) found.blind[i] = std::max(found.blind[i], left[i]);
  return found;
}

}  // namespace itl::regression::local
