#include "bandwidth/guards/probe.hpp"

#include <cmath>

#include "bandwidth/guards/roughness.hpp"

namespace itl::bandwidth {
namespace {

constexpr double kStride = 1.1;  // In the logarithm of the width: a factor of 3.
constexpr Index kMostStrides = 8;
// Beyond this many columns, the rows are too sparse for fine detail in one of them to pay.
constexpr Index kMostSeparateColumns = 5;

struct Rung {
  Width width;
  double value;
  Step gradient;
  double share_aside;
};

class Prober {
 public:
  Prober(const Likelihood& likelihood, const Width& top, const ProbeOptions& options,
         Context& context)
      : likelihood_(likelihood),
        options_(options),
        context_(context),
        top_(options.value_at_top ? Rung{top, *options.value_at_top, Step(top.values.size()), 0}
                                  : visit(top, 0)),
        best_(top_.value + options.gain) {
    result_.value_at_top = top_.value;
  }

  // The strides that it takes to resolve the finest detail in a column's histogram.
  Index strides_for(Index a) const {
    const Width& top = top_.width;
    // A column alone would get a narrower kernel, and shows detail to match.
    const double alone = std::pow(options_.rows, 1.0 / (top.dims + 4) - 0.2) * top.diagonal(a);
    const double narrowest = options_.limits.lowest[top.shape == Shape::kScalar ? 0 : a];
    const double bin = finest_detail(likelihood_, a, options_.bulks[a], 1.2 * alone, narrowest);
    return bin < kInfinity ? std::ceil(std::log(2 * top.diagonal(a) / bin) / kStride) : 0;
  }

  // Shrinks the axes from `first` to `last` by so many strides, and more while the criterion rises.
  void descend(Index first, Index last, Index strides) {
    Rung upper = top_;
    for (Index stride = 0; stride < kMostStrides && upper.share_aside <= 0.5; ++stride) {
      Step step(upper.gradient.size(), 0.0);
      for (Index a = first; a <= last; ++a) step[upper.width.diagonal_index(a)] = -kStride;
      const Step confined = options_.limits.confine(upper.width, step);
      for (Index k = 0; k < length(step); ++k)
        step[k] = step[k] < 0 ? std::min(confined[k], 0.0) : 0;
      const bool rising = dot(step, upper.gradient) > 2 * options_.gain;
      if (largest_magnitude(step) < 0.1 || (stride >= strides && !rising)) return;
      // A climb checks every lead, so the sums need only be good to about the gain.
      Rung lower = visit(moved(upper.width, step), std::min(20 * options_.gain, 1e-3));
      interpolate(upper, lower, step);
      upper = std::move(lower);
    }
  }

  const Probe& result() const { return result_; }

 private:
  Rung visit(const Width& width, double rtol) {
    ++result_.passes;
    const Evaluation at = likelihood_.evaluate(width, Derivatives::kGradient, context_, rtol);
    return {width, at.value, gradient_of(width, at), at.share_aside};
  }

  // Looks along the cubic that has both ends' values and slopes.
  void interpolate(const Rung& upper, const Rung& lower, const Step& step) {
    constexpr int kPlaces = 8;
    const double rise = lower.value - upper.value, first = dot(step, upper.gradient);
    double last = dot(step, lower.gradient);
    // An ever steeper fall would bend the cubic into a hump that is not there.
    if (rise < 0) last = std::max(last, 3 * rise - 2 * std::max(first, 0.0));
    for (int place = 1; place <= kPlaces; ++place) {
      const double t = 1.0 * place / kPlaces;
      const double value =
          upper.value + t * t * (3 - 2 * t) * rise + t * (1 - t) * ((1 - t) * first - t * last);
      if (value > best_) best_ = value, result_.lead = moved(upper.width, scaled(step, t));
    }
  }

  const Likelihood& likelihood_;
  const ProbeOptions& options_;
  Context& context_;
  Probe result_;
  Rung top_;
  double best_;
};

}  // namespace

Probe probe_below(const Likelihood& likelihood, const Width& top, const ProbeOptions& options,
                  Context& context) {
  Prober prober(likelihood, top, options, context);
  const Index d = top.dims;
  // Several columns can hold detail that none of them shows alone.
  Index together = d > 1;
  for (Index a = 0; d <= kMostSeparateColumns && a < d; ++a) {
    const Index strides = prober.strides_for(a);
    if (top.shape != Shape::kScalar) prober.descend(a, a, strides);
    together = std::max(together, strides);
  }
  prober.descend(0, d - 1, together);
  return prober.result();
}

}  // namespace itl::bandwidth
