#include "regression/linear/standard_errors.hpp"

#include <cmath>

namespace itl::regression::linear {
namespace {

constexpr double kLeastKeptKernel = 0.1;  // A row with a smaller kernel adds no degree of freedom.

// For each contrast, sums over the rows' squared effects on it.
struct EffectSums {
  Vector variance;
  Vector mean, spread;  // Of that estimate on noise of variance 1: its mean and half its variance.
};

Columns squared(Columns x) {
  for (Index c = 0; c < x.cols(); ++c) {
    for (Index i = 0; i < x.rows(); ++i) x(i, c) *= x(i, c);
  }
  return x;
}

}  // namespace

Uncertainty uncertainty_of(const Design& design, const Maximum& maximum, double width,
                           const Vector& draws, const Columns& contrasts, Context& context) {
  const Index p = design.rank(), size = contrasts.cols();
  const Vector &residuals = maximum.residuals, &weights = maximum.kernels;
  double kept = 0, squares = 0, mass = 0;
  for (Index i = 0; i < length(weights); ++i) {
    if (weights[i] == 0) continue;
    const double kernel = weights[i] / design.weights[i];
    kept += draws[i] * (kernel > kLeastKeptKernel);
    mass += draws[i] * kernel * kernel;
    squares += draws[i] * (kernel * residuals[i]) * (kernel * residuals[i]);
  }
  Uncertainty found{Vector(size, NAN), Vector(size, NAN), {}, Vector(weights.size())};
  if (!(kept > p + 0.5) || p == 0) return found;
  const double spare = kept - p, noise = squares / mass * kept / spare;

  stats::Cholesky curvature = curvature_of(design, weights, residuals, width, context);
  if (!curvature.is_definite()) curvature = stats::Cholesky(gram(design.x, weights, context));
  found.root = curvature.inverse_transposed();
  Columns turned = times(transposed(found.root), contrasts, context);
  Vector units;  // Fourth powers of the effects stay in range.
  for (Index c = 0; c < size; ++c) {
    units.push_back(largest_magnitude(Vector(turned.col(c), turned.col(c) + p)));
    for (Index k = 0; k < p && units[c] > 0; ++k) turned(k, c) /= units[c];
  }
  std::vector<EffectSums> parts(parts_of(design.x), {Vector(size), Vector(size), Vector(size)});
  for_each_band(design.x, 3 + 0.2 * p, context, [&](Index part, Index begin, Index count) {
    Context own(1);
    const Columns band(MatrixView{design.x.col(0) + begin, count, p, 1, design.x.stride()});
    const Columns white = times(band, found.root, own);
    const Vector norms = squared_norms(white);
    Vector seen(count), usual(count), unsure(count);
    for (Index k = 0, i = begin; k < count; ++k, ++i) {
      const double each = weights[i] / draws[i], leverage = std::min(each * norms[k], 1.0);
      found.spreads[i] = norms[k];
      usual[k] = weights[i] * each;
      seen[k] = usual[k] * (residuals[i] * residuals[i] + leverage * noise);
      unsure[k] = std::pow(usual[k] * (1 - leverage), 2) / draws[i];
    }
    const Columns effects = squared(times(white, turned, own));
    EffectSums& sums = parts[part];
    sums.variance = plus(transposed_times(effects, seen, own), sums.variance);
    sums.mean = plus(transposed_times(effects, usual, own), sums.mean);
    sums.spread = plus(transposed_times(squared(effects), unsure, own), sums.spread);
  });
  for (Index c = 0; c < size; ++c) {
    double variance = 0, mean = 0, spread = 0;
    for (const EffectSums& part : parts) {
      variance += part.variance[c], mean += part.mean[c], spread += part.spread[c];
    }
    found.errors[c] = units[c] * std::sqrt(variance);
    found.freedoms[c] =
        spread > 0 ? std::clamp(mean * mean / spread, 1.0, std::max(spare, 1.0)) : spare;
  }
  return found;
}

}  // namespace itl::regression::linear
