// The leave-one-out error of a smoother, and the search for the widths that make it least.
#pragma once

#include "bandwidth/solver/climb.hpp"
#include "regression/local/widening.hpp"

namespace itl::regression::local {

// -(n / 2) log(the weighted sum of squared leave-one-out residuals), which counts in nats.
// A fit with less than the needed precision gives way to a wider one. That stays fixed during a
// climb, at twice the starting widths, so that the gradient takes one pass.
// Keeps references to its arguments.
class LeftOutError final : public bandwidth::Criterion {
 public:
  LeftOutError(const Layout& layout, const Sites& sites, const std::vector<Extent>& extents,
               double needed);

  bandwidth::Slope slope_at(const bandwidth::Width& width, bool with_hessian,
                            Context& context) const override;

  // The peaks among widths that are one multiple of every column's deviation, the best first.
  // Neighbouring multiples differ by `ratio`.
  std::vector<Vector> scan(double ratio, Context& context);
  // The best of the climbs from these widths. Each stops when a step promises less than this.
  Vector best_from(const std::vector<Vector>& starts, double least_gain, Context& context);

 private:
  struct Trial {
    double value;
    double trusted;  // The share of the rows whose fits did not give way.
    std::vector<LeftOut> fits;
  };
  Trial trial_at(const Vector& widths, Vector* gradient, Context& context) const;

  const Sites& sites_;
  const std::vector<Extent>& extents_;
  Smoother smoother_;
  bandwidth::Limits limits_;
  std::vector<Index> judges_;  // The sites whose residuals count.
  std::vector<LeftOut> wider_;
  double observations_ = 0, least_loss_ = 1e-300;
};

}  // namespace itl::regression::local
