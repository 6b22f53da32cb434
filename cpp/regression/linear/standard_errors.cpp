#include "regression/linear/standard_errors.hpp"

#include <cmath>
#include <limits>

namespace itl::regression {
namespace {

constexpr Index kBlockCells = 1 << 15, kLeastBlockRows = 128, kMostBlockRows = 2048,
                kErrorParts = 8;
constexpr double kLeastKeptKernel = 0.1;  // A row with a smaller kernel adds no degree of freedom.

// Student's 97.5% point over the normal one, within 2% from two degrees of freedom.
double student_factor(double freedom) {
  return 1 + (1.21 + (1.44 + 1.6 / freedom) / freedom) / freedom;
}

// For each contrast, sums over the rows' squared effects on it.
struct EffectSums {
  Vector variance;
  Vector mean, spread;  // Of that estimate on noise of variance 1: its mean and half its variance.

  explicit EffectSums(Index size) : variance(size), mean(size), spread(size) {}
};

}  // namespace

Vector standard_errors(const WeightedRows& rows, const Vector& counts, const Maximum& maximum,
                       const Columns& contrasts, bool is_even, Context& context) {
  const Index n = rows.count(), p = rows.x().cols(), size = contrasts.cols();
  const Vector &residuals = maximum.residuals, &weights = maximum.weights;
  double kept = 0, squares = 0, mass = 0;
  for (Index i = 0; i < length(weights); ++i) {
    if (weights[i] == 0) continue;
    const double kernel = weights[i] / rows.weights[i];
    kept += counts[i] * (kernel > kLeastKeptKernel);
    mass += counts[i] * kernel * kernel;
    squares += counts[i] * (kernel * residuals[i]) * (kernel * residuals[i]);
  }
  if (!(kept > p + 0.5)) return Vector(size, std::numeric_limits<double>::quiet_NaN());
  const double freedom = kept - p, noise = squares / mass * kept / freedom;

  // Choosing the inliers from so few rows adds about this much error, by simulation.
  const double choice = 1 + 1 / freedom;

  const Columns root = maximum.curvature->inverse_transposed();
  const Columns turned = times(transposed(root), contrasts, context);
  if (is_even) {
    Vector seen(n);
    for (Index i = 0; i < n; ++i) {
      const double leverage = p / kept;
      seen[i] =
          weights[i] * weights[i] / counts[i] * (residuals[i] * residuals[i] + leverage * noise);
    }
    const Vector variances =
        quadratic_forms(rough_gram(rows.x(), seen, context), times(root, turned, context), context);
    Vector errors;
    for (const double variance : variances)
      errors.push_back(choice * std::sqrt(variance) * student_factor(freedom));
    return errors;
  }
  const auto add_block = [&](Index begin, Index count, EffectSums& sums, Context& own) {
    const Columns x(MatrixView{rows.x().col(0) + begin, count, p, 1, rows.x().stride()});
    const Columns white = times(x, root, own);
    const Vector norms = squared_norms(white);
    Vector seen(count), usual(count), unsure(count);
    for (Index k = 0, i = begin; k < count; ++k, ++i) {
      const double share = 1 / counts[i], each = weights[i] * share;
      const double leverage = std::min(each * norms[k], 1.0);
      usual[k] = weights[i] * each;
      seen[k] = usual[k] * (residuals[i] * residuals[i] + leverage * noise);
      unsure[k] = usual[k] * (1 - leverage) * usual[k] * (1 - leverage) * share;
    }
    const Columns effects = squared(times(white, turned, own));
    sums.variance = plus(std::move(sums.variance), transposed_times(effects, seen, own));
    sums.mean = plus(std::move(sums.mean), transposed_times(effects, usual, own));
    sums.spread = plus(std::move(sums.spread), transposed_times(squared(effects), unsure, own));
  };
  const Index block = std::clamp(kBlockCells / p / 16 * 16, kLeastBlockRows, kMostBlockRows);
  std::vector<EffectSums> parts(std::min(ceil_div(n, block), kErrorParts), EffectSums(size));
  context.parallel_for(length(parts), worth_sharing(n * p * (3 + 0.15 * p)), [&](Index part, int) {
    Context own(1);
    for (Index begin = part * block; begin < n; begin += length(parts) * block) {
      context.checkpoint();
      add_block(begin, std::min(block, n - begin), parts[part], own);
    }
  });

  Vector errors(size);
  for (Index c = 0; c < size; ++c) {
    double variance = 0, mean = 0, spread = 0;
    for (const EffectSums& part : parts) {
      variance += part.variance[c];
      mean += part.mean[c];
      spread += part.spread[c];
    }
    const double satterthwaite = spread > 0 ? mean * mean / spread : kInfinity;
    errors[c] = choice * std::sqrt(variance) * student_factor(std::min(satterthwaite, freedom));
  }
  return errors;
}

}  // namespace itl::regression
