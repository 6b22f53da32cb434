#include "regression/linear/width.hpp"

#include <cmath>

namespace itl::regression {
namespace {

// In standard deviations of normal noise, on which they keep 99, 96, 89, 70 and 50% of least
// squares' efficiency.
constexpr double kWidths[] = {3.2, 2.25, 1.6, 1.1, 0.8};

}  // namespace

double choose_width(const WeightedRows& rows, const Vector& residuals, double scale,
                    const Cholesky& scatter, Context& context) {
  const Vector plain = product(within(rows.weights, residuals, kCut * scale), residuals);
  const auto squared_shift = [&](const Vector& forces) {
    const Vector pull = transposed_times(rows.x(), forces, context);
    return dot(pull, scatter.solve(pull));
  };
  double best = kWidths[0] * scale, least = kInfinity;
  for (const double multiple : kWidths) {
    const double width = multiple * scale;
    const double bend = std::pow(1 + 1 / (multiple * multiple), -1.5);  // Its mean, on such noise.
    Vector outside = product(rows.kernel_weights(residuals, width), residuals);
    Vector inside = within(outside, residuals, kCut * scale);
    outside = plus(std::move(outside), inside, -1);
    inside = plus(std::move(inside), plain, -bend);
    const double shift = (squared_shift(inside) + squared_shift(outside)) / (bend * bend);
    if (!(shift < least)) break;
    least = shift;
    best = width;
  }
  return best;
}

}  // namespace itl::regression
