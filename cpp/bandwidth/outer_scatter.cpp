#include "bandwidth/outer_scatter.hpp"

#include <cmath>

#include "engine/kernel_sum.hpp"

namespace itl::bandwidth {

Vector outer_scatter(const engine::Engine& engine, const Columns& rows,
                     const engine::SumOptions& options, Context& context) {
  constexpr double kHeaviest = 1e250, kLightest = 1e-300;
  const Columns& y = engine.points();
  const Index n = y.rows(), d = y.cols();
  const auto weight = [&](Index i) { return engine.weights().cols() ? engine.weights()(i, 0) : 1; };

  // The last term needs the share that each row has in the densities of all the others.
  Columns inverses(n, 1);
  for (Index i = 0; i < n; ++i) {
    inverses(i, 0) = std::max(std::exp(std::log(weight(i)) - rows(i, d + 1)), kLightest);
    if (!(inverses(i, 0) < kHeaviest)) return {};
  }
  Vector given(n);
  engine::KernelSums(y.view(), std::move(inverses), {engine::Shape::kScalar, d, {1.0}})
      .sums(nullptr, true, false, options, given.data(), context);

  // The sum of the four terms is H + Hᵀ, for H = the mean of half yᵀ.
  std::vector<Vector> halves(d, Vector(n)), columns;
  Vector scatter(d * d, 0.0);
  for (Index a = 0; a < d; ++a) {
    context.checkpoint();
    double size = 0;
    for (Index i = 0; i < n; ++i) {
      const double share = weight(i) / n, taken = rows(i, 0);
      halves[a][i] = share * (rows(i, a + 1) + (given[i] - taken) * y(i, a) / 2);
      size += share * (given[i] + taken) * y(i, a) * y(i, a);
    }
    columns.emplace_back(y.col(a), y.col(a) + n);
    for (Index b = 0; b <= a; ++b) {
      scatter[a * d + b] = dot(halves[a], columns[b]) + dot(halves[b], columns[a]);
    }
    if (!(size < kMostCancellation * scatter[a * d + a])) return {};
  }
  return scatter;
}

}  // namespace itl::bandwidth
