#include "density/bounded.hpp"

#include <cmath>

#include "reflection/folded_sums.hpp"
#include "reflection/product_sums.hpp"
#include "stats/scale.hpp"

namespace itl::density {
namespace {

class LogSums final : public engine::Sink {
 public:
  explicit LogSums(double* out) : out_(out) {}

  void take(Index, const engine::RowBlock& block) override {
    for (Index i = 0; i < block.count; ++i) {
      out_[block.row(i)] =
          std::log(block.term(0)[i]) + (block.exponents ? kLn2 * block.exponents[i] : 0);
    }
  }

 private:
  double* out_;
};

}  // namespace

void bounded_log_sums(const engine::KernelSums& kernels, const reflection::Bounds& bounds,
                      double log_total, const MatrixView& targets,
                      const engine::SumOptions& options, double* out, Context& context) {
  // An image r widths outside adds at most exp(log_total - r² / 2). It is skipped below e^-30 of
  // the sum at the target itself.
  constexpr double kNegligible = 30;
  kernels.sums(&targets, false, true, options, out, context);
  const Vector direct(out, out + targets.rows);
  const auto reach = [&](Index m) {
    return direct[m] > -kInfinity ? std::sqrt(2 * (log_total - direct[m] + kNegligible)) : -1;
  };
  const Columns places(targets);
  if (!options.remote && products_pay(places, bounds, kernels.width(), reach)) {
    LogSums sink(out);
    const engine::Engine& engine = kernels.engine();
    return product_sums(engine.points(), engine.weights(), {}, bounds,
                        {&places, false, kernels.width().per_axis()}, reach, options.rtol, sink,
                        context);
  }
  const auto add_images = [&](const Columns& images, const std::vector<Index>& rows) {
    const MatrixView view = images.view();
    Buffer<double> logs(view.rows);
    kernels.sums(&view, false, true, options, logs.data(), context);
    for (Index k = 0; k < view.rows; ++k) {
      const double high = std::max(out[rows[k]], logs[k]), low = std::min(out[rows[k]], logs[k]);
      out[rows[k]] = high + std::log1p(std::exp(low - high));
    }
  };
  for_each_image(places, bounds, kernels.width(), reach, add_images);
}

void held_out_log_sums(const Columns& rows, const Columns& weights, const engine::Width& width,
                       const reflection::Bounds& bounds, const engine::SumOptions& options,
                       double* out, Context& context) {
  const Vector centre = stats::rough_centre(rows);
  const bool full = width.shape == engine::Shape::kFull;
  const engine::Engine engine(full ? whiten(rows, width, centre) : rows, weights);
  const engine::Query query{nullptr, true, width.per_axis()};
  LogSums sink(out);
  if (bounds.empty()) return engine.run(query, options, sink, context);
  reflection::run_folded({engine, rows, {}, bounds, width, centre}, query, options, sink, context);
}

}  // namespace itl::density
