#include "bandwidth/solver/moves.hpp"

#include <cmath>
#include <numeric>

#include "stats/decompositions.hpp"

namespace itl::bandwidth {
namespace {

bool on_diagonal(const Width& width, Index k) {
  return width.shape != Shape::kFull || k % (width.dims + 1) == 0;
}

Step within(Step step, double radius) {
  const double size = largest_magnitude(step);
  return size > radius ? scaled(std::move(step), radius / size) : step;
}

// The distance to the maximum along a line on which the slope is A exp(-p t) - B exp(4 t), given
// the slope and its derivative at t = 0. That is how the criterion behaves in log width: the first
// term is the estimate's variance in p dimensions, the second its bias. It is Newton's step to
// second order, but a width three times too large needs one such step, and five of Newton's.
double distance_to_top(double slope, double curvature, double p, double radius) {
  const double variance = 4 * slope - curvature, bias = -p * slope - curvature;
  if (!(variance > 0 && bias > 0)) return slope == 0 ? 0 : std::copysign(radius, slope);
  return std::clamp(std::log1p((4 + p) * slope / bias) / (4 + p), -radius, radius);
}

}  // namespace

Width moved(const Width& width, const Step& step) {
  Width result = width;
  const Index d = width.dims;
  for (Index k = 0; k < length(step); ++k) {
    if (width.shape != Shape::kFull) {
      result.values[k] *= std::exp(step[k]);
    } else if (const Index a = k / d, b = k % d; b <= a) {
      result.values[k] *= std::exp(step[b * d + b]);
      for (Index c = b + 1; c <= a; ++c)
        result.values[k] += width.values[a * d + c] * step[c * d + b];
    }
  }
  return result;
}

Step gradient_of(const Width& width, const Evaluation& at) {
  Step gradient = at.scatter;
  for (Index k = 0; k < length(gradient); ++k) gradient[k] -= on_diagonal(width, k);
  return width.shape == Shape::kScalar ? scaled(gradient, width.dims) : gradient;
}

Step fixed_point_step(const Width& width, const Evaluation& at) {
  Step step = at.scatter;
  if (width.shape != Shape::kFull) {
    for (double& entry : step) entry = std::log(std::max(entry, 0.0)) / 2;
    return step;
  }
  step = stats::semidefinite_factor(at.scatter, width.dims).lower;
  for (Index k = 0; k < length(step); k += width.dims + 1) step[k] = std::log(step[k]);
  return step;
}

Step newton_step(const Width& width, const Step& gradient, const std::vector<double>& hessian,
                 double radius) {
  const Index count = length(gradient);
  if (count == 1) return {distance_to_top(gradient[0], hessian[0], width.dims, radius)};
  const stats::Spectrum axes = stats::spectrum_of({hessian.data(), count, count, count, 1});
  Step step(count, 0.0);
  for (Index k = 0; k < count; ++k) {
    const double* entries = axes.vectors.col(k);
    const Step axis(entries, entries + count);
    // Where the criterion is not concave, the gradient's sign still says which way is up.
    const double slope = dot(axis, gradient), limit = radius / largest_magnitude(axis);
    const double bend = std::max(-axes.values[k], std::abs(slope) / limit);
    if (bend > 0) step = plus(step, axis, slope / bend);
  }
  // Newton's step gives the direction; where the widths move together, the model gives the length.
  const double size = largest_magnitude(step);
  const double drift = std::accumulate(step.begin(), step.end(), 0.0);
  const double spread = std::accumulate(step.begin(), step.end(), 0.0,
                                        [](double sum, double x) { return sum + std::abs(x); });
  if (size == 0 || std::abs(drift) < 0.8 * spread) return within(step, radius);
  const Step line = scaled(step, std::copysign(1 / size, drift));
  double curvature = 0;
  for (Index k = 0; k < count * count; ++k)
    curvature += line[k / count] * hessian[k] * line[k % count];
  return scaled(line,
                distance_to_top(dot(line, gradient), curvature, std::abs(drift) / size, radius));
}

void QuasiNewton::learn(const Step& step, const Step& gradient_before, const Step& gradient_after) {
  constexpr Index kMemory = 30;
  Step fall = plus(gradient_before, gradient_after, -1);
  const double curvature = dot(step, fall);
  if (!(curvature > 0)) return secants_.clear();
  if (length(secants_) == kMemory) secants_.pop_front();
  secants_.push_back({step, std::move(fall), curvature});
}

Step QuasiNewton::step(const Width& width, const Step& gradient, double radius) const {
  // The first guess at the inverse Hessian has eq. 10's proportions: a half on the diagonal.
  const auto precondition = [&](Step vector) {
    for (Index k = 0; k < length(vector); ++k) vector[k] /= on_diagonal(width, k) ? 2 : 1;
    return vector;
  };
  // Eq. 10 falls short by a factor that grows with the rows; the first step guesses it.
  constexpr double kFirstStretch = 4;
  if (secants_.empty()) return within(scaled(precondition(gradient), kFirstStretch), radius);
  Step step = gradient;
  std::vector<double> shares;
  for (auto secant = secants_.rbegin(); secant != secants_.rend(); ++secant) {
    shares.push_back(dot(secant->step, step) / secant->curvature);
    step = plus(std::move(step), secant->fall, -shares.back());
  }
  const Secant& last = secants_.back();
  step = scaled(precondition(step), last.curvature / dot(last.fall, precondition(last.fall)));
  for (const Secant& secant : secants_) {
    step = plus(step, secant.step, shares.back() - dot(secant.fall, step) / secant.curvature);
    shares.pop_back();
  }
  return within(step, radius);
}

}  // namespace itl::bandwidth
