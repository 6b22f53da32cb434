// Fits that widen in gaps and tails, and the same with one observation left out.
//
// A fit whose precision falls short of what is needed gives way, smoothly, to the fit at twice the
// widths, and in the end to the mean.
#pragma once

#include "regression/local/rows.hpp"
#include "regression/local/smoother.hpp"

namespace itl::regression::local {

// The share of a fit that stands, given its precision over the needed one.
inline double trust(double ratio) {
  ratio = std::clamp(ratio, 0.0, 1.0);
  return ratio * ratio * (3 - 2 * ratio);
}

// A site's fit without one observation. If that had the target y, it is fit - pull (y - mean).
struct LeftOut {
  double fit = 0, pull = 0;
  double support = kInfinity;  // The precision before any widening.

  void add(double share, LeftOut other) { fit += share * other.fit, pull += share * other.pull; }
  void move_towards(LeftOut other, double share) {
    add(share, {other.fit - fit, other.pull - pull});
  }
  double residual(double target, double mean) const {
    return target - fit + pull * (target - mean);
  }
  // The sum of squared residuals at site s, weighted by their say.
  double loss(const Sites& sites, Index s) const {
    const double miss = sites.means[s] - fit;
    return say_of(sites.singles[s]) *
           (sites.weights[s] * miss * miss + sites.scatters[s] * (1 + pull) * (1 + pull));
  }
};

// The precision and the fit at site s, from those of the other sites and the rest of its own rows.
inline std::pair<double, LeftOut> leave_one_out(const Sites& sites, Index s, double precision,
                                                double numerator) {
  const double rest = sites.weights[s] - sites.singles[s], all = precision + rest;
  if (!(all > 1e-100)) return {0, {}};
  return {all, {(numerator + rest * sites.means[s]) / all, sites.singles[s] / all}};
}

double mean_of(const Smoother& smoother);
std::vector<LeftOut> left_out_means(const Sites& sites);

// At the sites listed, in ascending order.
std::vector<LeftOut> left_out_fits(const Smoother& smoother, const Sites& sites,
                                   const std::vector<Index>& listed, Vector widths,
                                   Context& context);

// How sharply the targets bend at the sites listed: the squared difference between the slopes at
// these widths and at twice them, per width. It is 0 on a plane, and (J / 5)² at a jump of J.
Vector squared_bends(const Smoother& smoother, const std::vector<Index>& listed, Vector widths,
                     Context& context);

struct Predictions {
  Vector values, errors;
  Vector
      blind{};  // From 0 to 1 as the first kernel runs out of rows, which the errors do not show.
};

// Where the first kernel holds next to no weight, the widened fits are constants, since a
// line would carry the slope at the edge of a gap far into it. Standard errors come only with
// `noise`, as for Smoother::variances.
Predictions widened_fits(const Smoother& smoother, const Columns& queries, const Vector& widths,
                         const engine::Engine* noise, Context& context);

}  // namespace itl::regression::local
