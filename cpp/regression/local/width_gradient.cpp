// A wider kernel raises k_j by k_j z_a² per unit of log h_a. That raises the precision by e_j²
// times as much, and the value by e_j r_j / p times as much, where r_j is y_j's residual from the
// plane.
#include "engine/pair_loop.hpp"
#include "regression/local/smoother.hpp"

namespace itl::regression::local {

Vector width_gradient(const Smoother& smoother, const std::vector<Index>& sites,
                      const Vector& widths, const Planes& fits, const Vector& by_precision,
                      const Vector& by_value, Context& context) {
  using engine::kGroup, engine::kTile, simd::Vec, simd::load;
  constexpr Index kBand = 64;
  const Layout& layout = smoother.layout();
  const Columns& places = smoother.places();
  const std::vector<Index>& slopes = layout.slopes();
  const Index n = places.rows(), count = length(sites), tasks = ceil_div(count, kBand);
  engine::Query query{nullptr, false, layout.per_axis(widths)};
  query.terms.clear();
  for (Index a = 0; a < layout.axes(); ++a)
    query.terms.push_back({{engine::Factor::kSquare, a}, {}});

  Columns parts(layout.axes(), tasks, 0.0);
  context.parallel_for(tasks, (2.0 + layout.axes()) * count * n, [&](Index task, int) {
    engine::PairLoop loop(query);
    engine::Accumulators into{engine::PairLoop::ones(), {}, 1};
    std::fill_n(into.rows, kGroup, parts.col(task));
    const Index first = task * kBand;
    engine::for_each_group(std::min(kBand, count - first), [&](Index offset, auto size) {
      constexpr int R = decltype(size)::value;
      const Index i = first + offset;
      // Per slope and target: the place, the tilt and the slope.
      Vector lines(length(slopes) * R * 3);
      for (int r = 0; r < R; ++r) {
        loop.set_target(r, places.col(0) + sites[i + r], places.stride());
        for (Index a = 0; a < length(slopes); ++a) {
          double* line = &lines[(a * R + r) * 3];
          line[0] = places(sites[i + r], slopes[a]);
          line[1] = fits.tilts(i + r, a);
          line[2] = fits.slopes(i + r, a);
        }
      }
      for (Index begin = 0; begin < n; begin += kTile) {
        const engine::Tile tile(places, begin, std::min(begin + kTile, n));
        loop.compute<R, false, true>(tile);
        for (Index j = 0; j < tile.count; j += simd::kLanes) {
          Vec one[R] = {}, target[R] = {};
          for (Index a = 0; a < length(slopes); ++a) {
            const Vec source = load(places.col(slopes[a]) + begin + j);
            for (int r = 0; r < R; ++r) {
              const double* line = &lines[(a * R + r) * 3];
              one[r] += line[1] * (line[0] - source), target[r] += line[2] * (line[0] - source);
            }
          }
          const Vec weight = load(smoother.weights() + begin + j);
          const Vec weighted = load(smoother.weighted_targets() + begin + j);
          for (int r = 0; r < R; ++r) {
            const Vec left = 1.0 - one[r];
            const Vec pull = by_precision[i + r] * weight * left +
                             by_value[i + r] * fits.leverages[i + r] *
                                 (weighted - weight * (fits.values[i + r] + target[r]));
            // The lanes past the last site have no weight.
            const Vec kernel = load(loop.kernel(r) + j);
            simd::store(loop.kernel(r) + j,
                        ((kernel > 0) & (weight > 0)) ? kernel * left * pull : Vec{});
          }
        }
        loop.reduce<R, false>(tile, into);
      }
      context.checkpoint();
    });
  });
  Vector gradient(layout.columns(), 0.0);
  for (Index task = 0; task < tasks; ++task) {
    for (Index a = 0; a < layout.axes(); ++a) gradient[layout.column_of(a)] += parts(a, task);
  }
  return gradient;
}

}  // namespace itl::regression::local
