#include "bandwidth/steps.hpp"

#include <cmath>
#include <numeric>

#include "infra/eigen.hpp"

#include <Eigen/Eigenvalues>

namespace itl {
namespace {

bool on_diagonal(const Width& width, Index k) {
  return width.shape != Shape::kFull || k % (width.dims + 1) == 0;
}

void add(Step& to, double factor, const Step& other) {
  for (Index k = 0; k < length(to); ++k) to[k] += factor * other[k];
}

Step within(Step step, double radius) {
  const double size = largest_entry(step);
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

double dot(const Step& a, const Step& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

double largest_entry(const Step& step) {
  double size = 0;
  for (const double entry : step) size = std::max(size, std::abs(entry));
  return size;
}

Step scaled(Step step, double factor) {
  for (double& entry : step) entry *= factor;
  return step;
}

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
  const auto half_log = [](double square) { return std::log(std::max(square, 0.0)) / 2; };
  if (width.shape != Shape::kFull) {
    for (double& entry : step) entry = half_log(entry);
    return step;
  }
  // By hand, because a singular scatter must still give a factor, which shows where it is singular.
  const Index d = width.dims;
  for (Index b = 0; b < d; ++b) {
    const double* row = &step[b * d];
    const double pivot = row[b] - std::inner_product(row, row + b, row, 0.0);
    for (Index a = b + 1; a < d; ++a) {
      const double rest = step[a * d + b] - std::inner_product(row, row + b, &step[a * d], 0.0);
      step[a * d + b] = pivot > 0 ? rest / std::sqrt(pivot) : 0;
    }
    step[b * d + b] = half_log(pivot);
  }
  return step;
}

Step newton_step(const Width& width, const Step& gradient, const std::vector<double>& hessian,
                 double radius) {
  const Index count = length(gradient);
  if (count == 1) return {distance_to_top(gradient[0], hessian[0], width.dims, radius)};
  using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::DontAlign, 8, 8>;
  const Eigen::SelfAdjointEigenSolver<Matrix> axes(
      Eigen::Map<const Matrix>(hessian.data(), count, count));
  Step step(count, 0.0);
  for (Index k = 0; k < count; ++k) {
    const double* entries = &axes.eigenvectors()(0, k);
    const Step axis(entries, entries + count);
    // Where the criterion is not concave, the gradient's sign still says which way is up.
    const double slope = dot(axis, gradient), limit = radius / largest_entry(axis);
    const double bend = std::max(-axes.eigenvalues()[k], std::abs(slope) / limit);
    if (bend > 0) add(step, slope / bend, axis);
  }
  // Newton's step gives the direction; where the widths move together, the model gives the length.
  const double size = largest_entry(step);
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
  Step fall = gradient_before;
  add(fall, -1, gradient_after);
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
    add(step, -shares.back(), secant->fall);
  }
  const Secant& last = secants_.back();
  step = scaled(precondition(step), last.curvature / dot(last.fall, precondition(last.fall)));
  for (const Secant& secant : secants_) {
    add(step, shares.back() - dot(secant.fall, step) / secant.curvature, secant.step);
    shares.pop_back();
  }
  return within(step, radius);
}

}  // namespace itl
