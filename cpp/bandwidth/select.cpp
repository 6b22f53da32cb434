#include "bandwidth/select.hpp"

#include "bandwidth/degenerate.hpp"
#include "bandwidth/rules.hpp"

namespace itl::bandwidth {

Selection select_plain(Columns points, Columns weights, const Request& request, Context& context) {
  const Likelihood likelihood(std::move(points), std::move(weights), request.sums, request.bounds);
  const Index n = likelihood.points().rows(), d = likelihood.points().cols();
  const Width spread = spread_of(likelihood.points(), likelihood.weights(), request.shape);
  ClimbOptions options = request.climb;
  options.inspect = CollapseWatch(likelihood.points(), spread, context);
  if (!request.bounds.empty()) options.limits = limits_within(request.bounds, request.shape, d);
  Selection result;
  result.climb = climb(likelihood, request.start ? *request.start : normal_reference(spread, n),
                       options, context);
  result.passes = result.climb.passes;
  result.columns.resize(d);
  result.curve = curve_of(likelihood, result.climb.history.back(), request.curve, context);
  return result;
}

Limits limits_within(const Bounds& bounds, Shape shape, Index dims) {
  // At this share of the span, the folded kernel has smoothed out all but a gentle slope.
  constexpr double kWidest = 0.4;
  std::vector<double> highest(dims, kInfinity);
  for (Index a = 0; a < length(bounds.low); ++a)
    highest[a] = kWidest * (bounds.high[a] - bounds.low[a]);
  if (shape == Shape::kScalar) highest = {*std::max_element(highest.begin(), highest.end())};
  return {std::vector<double>(highest.size(), 0.0), highest};
}

std::vector<double> curve_of(const Likelihood& likelihood, const Width& width,
                             const std::vector<double>& multiples, Context& context) {
  std::vector<double> values;
  for (const double multiple : multiples) {
    const Width tried{width.shape, width.dims, scaled(width.values, multiple)};
    values.push_back(likelihood.evaluate(tried, Derivatives::kNone, context).value);
  }
  return values;
}

}  // namespace itl::bandwidth
