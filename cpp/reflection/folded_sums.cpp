#include "reflection/folded_sums.hpp"

#include <cmath>
#include <utility>

#include "reflection/cosine_sums.hpp"
#include "reflection/product_sums.hpp"

namespace itl::reflection {
namespace {

using engine::Factor, engine::Query, engine::RowBlock, engine::Sink, engine::SumOptions;

// Images farther out than this many widths add less than 1e-9 of one kernel.
constexpr double kReach = 6.5;
// What is left of an image's sum without the row's own kernel is rounding error below this share.
constexpr double kCancelled = 1e-7;

// Holds every row's sums. Unless `scaled`, the exponents are multiplied out.
class Table final : public Sink {
 public:
  Table(Index rows, Index terms, bool scaled) : sums(rows, terms), exponents(rows, scaled, 0.0) {}

  void take(Index, const RowBlock& block) override {
    for (Index i = 0; i < block.count; ++i) {
      const double exponent = block.exponents ? block.exponents[i] : 0;
      if (exponents.cols()) exponents(block.row(i), 0) = exponent;
      const double unit = exponent == 0 || exponents.cols() ? 1 : std::exp2(exponent);
      for (Index t = 0; t < sums.cols(); ++t) sums(block.row(i), t) = block.term(t)[i] * unit;
    }
  }

  Columns sums, exponents;
};

double value_of(Factor factor, const std::vector<double>& z, double radius) {
  if (factor.kind == Factor::kOne) return 1;
  if (factor.kind == Factor::kRadius) return radius;
  return factor.kind == Factor::kSquare ? z[factor.axis] * z[factor.axis] : z[factor.axis];
}

}  // namespace

void run_folded(const FoldedRows& rows, const Query& query, const SumOptions& options, Sink& sink,
                Context& context) {
  const Columns &sources = rows.engine.points(), &weights = rows.engine.weights();
  const Index n = sources.rows(), terms = length(query.terms);
  if (!options.remote && try_cosine_sums(rows, query, options.rtol, sink, context)) return;
  // The solver's early passes are rough, and need fewer images.
  const auto reach = [widths = std::min(kReach, std::sqrt(-2 * std::log(options.rtol / 10)))](
                         Index) { return widths; };
  if (!options.remote && products_pay(rows.points, rows.bounds, rows.width, reach)) {
    return product_sums(sources, weights, rows.twins, rows.bounds, query, reach, options.rtol, sink,
                        context);
  }
  Table total(n, terms, true);
  rows.engine.run(query, options, total, context);

  std::vector<double> z(sources.cols());
  const auto add_images = [&](const Columns& images, const std::vector<Index>& mirrored) {
    const bool full = rows.width.shape == engine::Shape::kFull;
    const Columns whitened = full ? whiten(images, rows.width, rows.centre) : Columns();
    const Columns& targets = full ? whitened : images;
    Table found(targets.rows(), terms, false);
    rows.engine.run({&targets, false, query.widths, query.terms, std::max(query.floor, 1e-30)},
                    options, found, context);
    for (Index m = 0; m < targets.rows(); ++m) {
      const Index i = mirrored[m];
      double radius = 0;
      for (Index a = 0; a < length(z); ++a) {
        z[a] = (targets(m, a) - sources(i, a)) / query.widths[a];
        radius += z[a] * z[a];
      }
      const double weight = weights.cols() ? weights(i, 0) : 1;
      const double own =
          (weight - (rows.twins.cols() ? rows.twins(i, 0) : 0)) * std::exp(-radius / 2);
      if (!(found.sums(m, 0) - own > kCancelled * own + 1e-25)) continue;
      const double unit = std::exp2(std::exchange(total.exponents(i, 0), 0.0));
      for (Index t = 0; t < terms; ++t) {
        const auto& [f, g] = query.terms[t];
        const double own_term = own > 0 ? own * value_of(f, z, radius) * value_of(g, z, radius) : 0;
        total.sums(i, t) = total.sums(i, t) * unit + (found.sums(m, t) - own_term);
      }
    }
  };
  for_each_image(rows.points, rows.bounds, rows.width, reach, add_images);

  sink.open(1);
  sink.take(0, {n, 0, nullptr, 0, total.sums.col(0), total.sums.stride(), total.exponents.col(0)});
}

}  // namespace itl::reflection
