#include "bandwidth/solver/climb.hpp"

#include <cmath>
#include <stdexcept>

namespace itl::bandwidth {
namespace {

// A Hessian costs a term per pair of widths; beyond this many, more passes without it are cheaper.
constexpr Index kMostNewtonWidths = 3;
// Steps start no longer than a factor of 2 in the width, so as not to leap over a nearer maximum.
constexpr double kFirstRadius = kLn2, kLargestRadius = 2 * kLn2;
// A scatter below 1e-6 may be mostly the fast sums' error, so one step shrinks by 1,000 at most.
constexpr double kDeepestShrink = -6.9;
// Rounding in the gradient and, relative to its size, in the value.
constexpr double kGradientNoise = 2e-14, kValueNoise = 1e-12;
// A rough criterion serves until the width is this close to its maximum, and has this much noise.
constexpr double kRoughUntil = 1e-7, kRoughNoise = 1e-7;
// The share of its own size by which the first step on the true criterion errs, at least: with the
// rough Hessian, and with the secants of a whole climb.
constexpr double kRoughHessianError = 1e-3, kSecantError = 0.25;
// A climb that asks for no more than this ends on the rough criterion.
constexpr double kRoughEnough = 1e-2;

class LikelihoodCriterion final : public Criterion {
 public:
  LikelihoodCriterion(const Likelihood& likelihood, double rtol, const Criterion* rough)
      : likelihood_(likelihood), rtol_(rtol), rough_(rough) {}

  bool offers_hessian() const override { return true; }
  const Criterion* rough() const override { return rough_; }

  Slope slope_at(const Width& width, bool with_hessian, Context& context) const override {
    Evaluation at = likelihood_.evaluate(
        width, with_hessian ? Derivatives::kHessian : Derivatives::kGradient, context, rtol_);
    if (!std::isfinite(at.value + total(at.scatter))) {
      throw std::invalid_argument("the rows are too many widths apart for float64 at this start");
    }
    // Fourth powers overflow first, where eq. 10 leads anyway.
    if (!std::isfinite(dot(at.hessian, at.hessian))) at.hessian.assign(at.hessian.size(), 0.0);
    Step gradient = gradient_of(width, at), safe = fixed_point_step(width, at);
    return {std::move(at), std::move(gradient), std::move(safe)};
  }

 private:
  const Likelihood& likelihood_;
  double rtol_;
  const Criterion* rough_;
};

struct Point : Slope {
  Width width;
  std::vector<Index> held;  // The entries that press against a limit. Their gradient is 0.
};

class Climber {
 public:
  Climber(const Criterion& criterion, const Width& start, const ClimbOptions& options,
          Context& context)
      : criterion_(criterion),
        rough_(options.solver == Solver::kNewton ? criterion.rough() : nullptr),
        options_(options),
        context_(context),
        has_hessian_(criterion.offers_hessian() && options.solver == Solver::kNewton &&
                     start.shape != Shape::kFull && length(start.values) <= kMostNewtonWidths) {
    accept(visit(options.limits.confine(start)));
  }

  // Eq. 10 as printed. Each pass is one step, so the result's value takes one more.
  Climb iterate() {
    while (!result_.converged && length(result_.history) <= options_.max_passes) {
      const Step step = fixed_point();
      accept(visit(moved(here_.width, step)));
      result_.converged = largest_magnitude(step) < options_.tol;
    }
    result_.passes = length(result_.history) - 1;
    return result_;
  }

  Climb ascend() {
    double radius = kFirstRadius, last_size = 0;
    for (;;) {
      Step step = has_hessian_ ? newton_step(here_.width, here_.gradient, here_.at.hessian, radius)
                               : quasi_newton_.step(here_.width, here_.gradient, radius);
      for (const Index k : here_.held) step[k] = 0;
      step = options_.limits.confine(here_.width, std::move(step));
      // Far from the maximum the safe step takes the longer strides.
      const Step safe =
          here_.safe.empty() ? along_gradient(largest_magnitude(step)) : fixed_point();
      const bool far =
          largest_magnitude(safe) > std::max(largest_magnitude(step), kFirstRadius / 2) ||
          !(dot(step, here_.gradient) > 0);
      if (far) step = safe;
      const bool sure = far && !here_.safe.empty();
      const double size = largest_magnitude(step);
      const double slope = dot(step, here_.gradient);
      const double tol = rough_ ? std::max(options_.tol, kRoughUntil) : options_.tol;
      const bool level = largest_magnitude(here_.gradient) < kGradientNoise || radius < tol ||
                         (options_.least_gain > 0 && slope < options_.least_gain);
      if (level || (size < radius && remaining_after(size, far ? 0 : last_size) < tol)) {
        if (level) step.clear();
        if (!rough_ || tol >= kRoughEnough) return finish(step);
        sharpen(step);
        radius = kFirstRadius, last_size = 0;
        continue;
      }
      const bool swamped = result_.passes > 1 && here_.at.share_aside > options_.most_aside;
      if (swamped || result_.passes >= options_.max_passes) return result_;

      Point next = visit(moved(here_.width, step));
      const double end_slope = dot(step, next.gradient);
      const double gain = next.at.value - here_.at.value;
      const double noise = (rough_ ? kRoughNoise : kValueNoise) * (1 + std::abs(here_.at.value));
      if (!has_hessian_) quasi_newton_.learn(step, here_.gradient, next.gradient);
      if (rough_ && slope < 1e-3 * noise &&
          dot(next.gradient, next.gradient) >= dot(here_.gradient, here_.gradient)) {
        radius = 0;  // Its noise has been reached.
        continue;
      }
      // Near the top the gain drowns in rounding, and the slopes at both ends judge the step.
      if (sure || gain > 0 || (slope < 1000 * noise && end_slope > -slope)) {
        if (far) quasi_newton_ = {};
        if (size > 0.99 * radius && end_slope > 0) radius = std::min(1.5 * radius, kLargestRadius);
        last_size = far ? 0 : size;
        accept(std::move(next));
      } else {
        radius = size * std::clamp(slope / (2 * (slope - gain)), 0.1, 0.5);
        last_size = 0;
      }
    }
  }

 private:
  Point visit(const Width& width, const Vector* known_hessian = nullptr) {
    ++result_.passes;
    const Criterion& criterion = rough_ ? *rough_ : criterion_;
    Point point{criterion.slope_at(width, has_hessian_ && !known_hessian, context_), width, {}};
    if (known_hessian) point.at.hessian = *known_hessian;
    hold_at_limits(point);
    return point;
  }

  // Takes the rough criterion's last step, and goes on with the true one. The Hessian is as good as
  // before, and most of a pass's cost.
  void sharpen(const Step& step) {
    rough_ = nullptr;
    const bool settled = !step.empty() && here_.held.empty();
    accept(visit(moved(here_.width, step), settled && has_hessian_ ? &here_.at.hessian : nullptr));
    if (settled)
      step_error_ = has_hessian_ ? kRoughHessianError + 10 * largest_magnitude(step) : kSecantError;
  }

  void hold_at_limits(Point& point) const {
    const Limits& limits = options_.limits;
    const Index count = length(point.gradient);
    for (Index a = 0; a < length(limits.lowest); ++a) {
      const Index k = point.width.diagonal_index(a);
      const double limit = point.gradient[k] < 0 ? limits.lowest[a] : limits.highest[a];
      if (!(std::abs(limit / point.width.values[k] - 1) < 1e-11)) continue;
      point.held.push_back(k);
      point.gradient[k] = 0;
      for (Index j = 0; has_hessian_ && j < count; ++j) {
        point.at.hessian[j * count + k] = point.at.hessian[k * count + j] = j == k ? -1 : 0;
      }
    }
  }

  void accept(Point point) {
    here_ = std::move(point);
    step_error_ = 0;
    result_.history.push_back(here_.width);
    result_.value = here_.at.value;
    result_.rows_aside = here_.at.rows_aside;
    result_.share_aside = here_.at.share_aside;
    if (options_.inspect) options_.inspect(here_.width, here_.at);
  }

  // What stands in for a safe step, when the limits have turned Newton's downhill.
  Step along_gradient(double size) const {
    const double factor = std::clamp(size, options_.tol, kFirstRadius / 2) /
                          std::max(largest_magnitude(here_.gradient), kGradientNoise);
    return options_.limits.confine(here_.width, scaled(here_.gradient, factor));
  }

  Step fixed_point() const {
    Step step = here_.safe;
    for (Index a = 0; a < here_.width.dims; ++a) {
      double& entry = step[here_.width.diagonal_index(a)];
      entry = std::max(entry, kDeepestShrink);
    }
    if (options_.limits.lowest.empty()) return step;
    // A column of a full width follows its diagonal entry, which keeps the regressions of eq. 10.
    Step confined = options_.limits.confine(here_.width, step);
    const Index d = here_.width.shape == Shape::kFull ? here_.width.dims : 0;
    for (Index b = 0; b < d; ++b) {
      const double factor = std::exp(confined[b * d + b] - step[b * d + b]);
      for (Index a = b + 1; a < d; ++a) confined[a * d + b] *= factor;
    }
    return confined;
  }

  // The error left by a step of this size. Newton's steps shrink as c size², with c seldom over 10,
  // which spares the pass that would only confirm the last one.
  double remaining_after(double size, double last_size) const {
    if (step_error_ > 0) return size * std::min(1.0, step_error_ + 10 * size);
    if (!has_hessian_ || last_size == 0) return size;
    return std::min(size, std::max(10.0, size / (last_size * last_size)) * size * size);
  }

  Climb finish(const Step& step) {
    if (!step.empty()) {
      result_.history.push_back(moved(here_.width, step));
      result_.value += dot(step, here_.gradient) / 2;
    }
    result_.converged = true;
    return result_;
  }

  const Criterion& criterion_;
  const Criterion* rough_;  // Null once the climb has left it.
  const ClimbOptions& options_;
  Context& context_;
  bool has_hessian_;
  double step_error_ = 0;  // Set for the one step after `sharpen`.
  QuasiNewton quasi_newton_;
  Point here_;
  Climb result_;
};

}  // namespace

Step Limits::confine(const Width& from, Step step) const {
  for (Index a = 0; a < length(lowest); ++a) {
    double& entry = step[from.diagonal_index(a)];
    entry = std::clamp(entry, std::log(lowest[a] / from.diagonal(a)),
                       std::log(highest[a] / from.diagonal(a)));
  }
  return step;
}

Width Limits::confine(const Width& width) const {
  Width result = width;
  for (Index a = 0; a < length(lowest); ++a) {
    result.values[width.diagonal_index(a)] = std::clamp(width.diagonal(a), lowest[a], highest[a]);
  }
  return result;
}

Climb climb(const Criterion& criterion, const Width& start, const ClimbOptions& options,
            Context& context) {
  Climber climber(criterion, start, options, context);
  return options.solver == Solver::kFixedPoint ? climber.iterate() : climber.ascend();
}

Climb climb(const Likelihood& likelihood, const Width& start, const ClimbOptions& options,
            Context& context) {
  const LikelihoodCriterion rough(likelihood, likelihood.rough_rtol(), nullptr);
  return climb(LikelihoodCriterion(likelihood, 0, likelihood.rough_rtol() > 0 ? &rough : nullptr),
               start, options, context);
}

}  // namespace itl::bandwidth
