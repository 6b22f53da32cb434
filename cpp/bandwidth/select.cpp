#include "bandwidth/select.hpp"

#include "bandwidth/degenerate.hpp"
#include "bandwidth/spread.hpp"

namespace itl {

Climb select_plain(Columns points, Columns weights, Shape shape, const std::optional<Width>& start,
                   ClimbOptions climb_options, const SumOptions& sum_options, Context& context) {
  Likelihood likelihood(std::move(points), std::move(weights), sum_options);
  const Width spread = spread_of(likelihood.points(), likelihood.weights(), shape);
  climb_options.inspect = CollapseWatch(likelihood.points(), spread);
  return climb(likelihood, start ? *start : normal_reference(spread, likelihood.points().rows()),
               climb_options, context);
}

}  // namespace itl
