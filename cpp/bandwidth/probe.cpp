#include "bandwidth/probe.hpp"

#include <cmath>

namespace itl {
namespace {

// Beyond this many columns, the rows are too sparse for fine detail in one of them to pay.
constexpr Index kMostSeparateColumns = 5;

struct Rung {
  Width width;
  Evaluation at;
};

class Prober {
 public:
  Prober(const Likelihood& likelihood, const Width& top, const Limits& limits, double gain,
         Context& context)
      : likelihood_(likelihood), limits_(limits), context_(context), top_(visit(top)) {
    result_.value_at_top = top_.at.value;
    best_ = top_.at.value + gain;
  }

  // Divides the widths of the axes from `first` to `last` by `ratio`, `strides` times, and further
  // while the criterion is rising.
  void descend(Index first, Index last, double ratio, Index strides) {
    constexpr Index kMostStrides = 8;
    Rung upper = top_;
    for (Index stride = 1; stride <= kMostStrides; ++stride) {
      Step step(upper.width.values.size(), 0.0);
      for (Index a = first; a <= last; ++a) step[upper.width.diagonal_index(a)] = -std::log(ratio);
      step = limits_.confine(upper.width, std::move(step));
      for (double& entry : step) entry = std::min(entry, 0.0);
      for (Index a = 0; length(step) > 1 && a < upper.width.dims; ++a) {
        if (a < first || a > last) step[upper.width.diagonal_index(a)] = 0;
      }
      if (largest_entry(step) < 0.1) return;
      Rung lower = visit(moved(upper.width, step));
      interpolate(upper, lower, step);
      const bool rising = slope(lower, step) > 0;
      if (lower.at.share_aside > 0.5 || (stride >= strides && !rising)) return;
      upper = std::move(lower);
    }
  }

  const Probe& result() const { return result_; }

 private:
  Rung visit(const Width& width) {
    ++result_.passes;
    return {width, likelihood_.evaluate(width, Detail::kGradient, context_)};
  }

  static double slope(const Rung& rung, const Step& step) {
    return dot(step, gradient_of(rung.width, rung.at));
  }

  // Looks along the cubic that has both ends' values and slopes.
  void interpolate(const Rung& upper, const Rung& lower, const Step& step) {
    constexpr int kPlaces = 8;
    const double rise = lower.at.value - upper.at.value, first = slope(upper, step);
    double last = slope(lower, step);
    // An ever steeper fall would bend the cubic into a hump that is not there.
    if (rise < 0) last = std::max(last, 3 * rise - 2 * std::max(first, 0.0));
    for (int place = 1; place <= kPlaces; ++place) {
      const double t = 1.0 * place / kPlaces;
      const double value =
          upper.at.value + t * t * (3 - 2 * t) * rise + t * (1 - t) * ((1 - t) * first - t * last);
      if (value > best_) best_ = value, result_.lead = moved(upper.width, scaled(step, t));
    }
  }

  const Likelihood& likelihood_;
  const Limits& limits_;
  Context& context_;
  Probe result_;
  Rung top_;
  double best_;
};

}  // namespace

Probe probe_below(const Likelihood& likelihood, const Width& top, const Limits& limits, double gain,
                  Context& context) {
  Prober prober(likelihood, top, limits, gain, context);
  const Index d = top.dims;
  prober.descend(0, d - 1, 3, d == 1 ? 3 : d == 2 ? 2 : 1);
  if (top.shape != Shape::kScalar && d <= kMostSeparateColumns) {
    for (Index a = 0; a < d; ++a) prober.descend(a, a, 4.5, 1);
  }
  return prober.result();
}

}  // namespace itl
