#include "density/bounded.hpp"

#include <cmath>

namespace itl::density {

void bounded_log_sums(const engine::KernelSums& kernels, const reflection::Bounds& bounds,
                      double log_total, const MatrixView& targets,
                      const engine::SumOptions& options, double* out, Context& context) {
  // An image r widths outside adds at most exp(log_total - r² / 2). It is skipped below e^-30 of
  // the sum at the target itself.
  constexpr double kNegligible = 30;
  kernels.sums(&targets, false, true, options, out, context);
  const auto reach = [&](Index m) {
    return out[m] > -kInfinity ? std::sqrt(2 * (log_total - out[m] + kNegligible)) : -1;
  };
  const auto add_images = [&](const Columns& images, const std::vector<Index>& rows) {
    const MatrixView view = images.view();
    Buffer<double> logs(view.rows);
    kernels.sums(&view, false, true, options, logs.data(), context);
    for (Index k = 0; k < view.rows; ++k) {
      const double high = std::max(out[rows[k]], logs[k]), low = std::min(out[rows[k]], logs[k]);
      out[rows[k]] = high + std::log1p(std::exp(low - high));
    }
  };
  for_each_image(Columns(targets), bounds, kernels.width(), reach, add_images);
}

}  // namespace itl::density
