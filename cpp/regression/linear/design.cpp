#include "regression/linear/design.hpp"

#include <cmath>

namespace itl::regression::linear {
namespace {

// Relative to the largest, a Gram matrix's eigenvalues below the first may be rounding errors. An
// axis with less variance than the second, a deviation of 1e-12, is one.
constexpr double kGramPrecision = 1e-13, kLeastVariance = 1e-24;
constexpr double kLeastColumn = 1e-280;  // A smaller column's coefficient would overflow.

// The principal axes with a variance over `least`, each divided by its deviation or by `floor`'s.
Columns scaled_axes(const stats::Spectrum& spectrum, double least, double floor = 0) {
  const auto& [variances, axes] = spectrum;
  const Index p = length(variances);
  const Index rank = variances.end() - std::upper_bound(variances.begin(), variances.end(), least);
  Columns basis(p, rank);
  for (Index k = 0; k < rank; ++k) {
    const double deviation = std::sqrt(std::max(variances[p - 1 - k], floor));
    for (Index c = 0; c < p; ++c) basis(c, k) = axes(c, p - 1 - k) / deviation;
  }
  return basis;
}

// A basis B with (x B)ᵀ W (x B) = I, which lies in the span of the rows.
Columns whitening(const Columns& x, const Vector& weights, bool keep_faint, bool& has_faint,
                  Context& context) {
  if (x.rows() < x.cols()) {  // Find that span first, from the rows' smaller Gram matrix.
    const Columns turned = transposed(x);
    const Vector ones(x.cols(), 1);
    Columns span = times(turned, whitening(turned, ones, keep_faint, has_faint, context), context);
    if (span.cols() == 0) return span;
    const Columns within = times(x, span, context);
    return times(span, whitening(within, weights, keep_faint, has_faint, context), context);
  }
  const Columns scatter = gram(x, weights, context);
  if (const stats::Cholesky factor(scatter, 0); factor.is_definite()) {
    Columns root = factor.inverse_transposed();
    if (total(squared_norms(root)) < 1 / (kFaint * kFaint)) return root;
  }
  const stats::Spectrum spectrum = stats::spectrum_of(scatter.view());
  Columns plain = scaled_axes(spectrum, kFaint * kFaint);
  if (!keep_faint || plain.cols() == 0) return plain;
  // A Gram matrix resolves only half of float64's digits. A second one, along the stretched axes,
  // resolves the rest.
  const double floor = kGramPrecision * spectrum.values.back();
  const Columns first = scaled_axes(spectrum, -kInfinity, floor);
  const Columns again = gram(times(x, first, context), weights, context);
  const Columns second = scaled_axes(stats::spectrum_of(again.view()), kLeastVariance / floor);
  if (second.cols() <= plain.cols()) return plain;
  has_faint = true;
  return times(first, second, context);
}

}  // namespace

Design::Design(const Columns& inputs, Vector row_weights, bool keep_faint, Context& context)
    : weights(std::move(row_weights)), x(inputs.rows(), inputs.cols()) {
  const Index n = x.rows();
  Vector factors(x.cols()), column(n);  // Each column gets a norm of 1.
  for (Index c = 0; c < x.cols(); ++c) {
    for (Index i = 0; i < n; ++i) column[i] = inputs(i, c) * (weights[i] > 0);
    if (const double largest = largest_magnitude(column); largest > kLeastColumn) {
      column = scaled(std::move(column), 1 / largest);
      const double inverse = 1 / std::sqrt(dot(product(column, weights), column) + kLeastVariance);
      factors[c] = inverse / largest;
      for (Index i = 0; i < n; ++i) x(i, c) = column[i] * inverse;
    } else {
      std::fill_n(x.col(c), n, 0.0);
    }
  }
  basis = whitening(x, weights, keep_faint, has_faint_axes, context);
  x = times(x, basis, context);
  for (Index k = 0; k < basis.cols(); ++k) {
    for (Index c = 0; c < basis.rows(); ++c) basis(c, k) *= factors[c];
  }
}

Plane Design::moved(const Plane& plane, const Vector& step, Context& context) const {
  return {plus(plane.change, step), plus(times(x, scaled(step, -1), context), plane.residuals)};
}

Plane Design::refitted(const Plane& plane, const Vector& row_weights, Context& context) const {
  const Vector pull = transposed_times(x, product(row_weights, plane.residuals), context);
  return moved(plane, stats::Cholesky(gram(x, row_weights, context)).solve(pull), context);
}

}  // namespace itl::regression::linear
