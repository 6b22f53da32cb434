#include "outliers/detector.hpp"

#include "outliers/tuning.hpp"

namespace itl::outliers {

Model fit(const MatrixView& table, const std::vector<bool>& discrete, Context& context) {
  Model model{sample_rows(table, context), std::vector<Scale>(table.cols), {}, {}};
  context.parallel_for(table.cols, 100.0 * model.sample.size() * table.cols, [&](Index c, int) {
    model.scales[c] = scale_of(model.sample, c, discrete[c]);
  });
  model.anchors = draw_anchors(model.sample);
  model.forest = grow_forest(model.sample, model.scales, context);
  return model;
}

void Detector::judge(const MatrixView& table, double* out, Context& context) const {
  constexpr Index kBandRows = 512;
  const double cycles = 500.0 * table.rows * table.cols;
  context.parallel_for(ceil_div(table.rows, kBandRows), cycles, [&](Index band, int) {
    const Index first = band * kBandRows, count = std::min(kBandRows, table.rows - first);
    const Columns codes = coded(model_.scales, table, first, count);
    std::vector<Index> own(count);
    for (Index i = 0; i < count; ++i) own[i] = model_.sample.find(table, first + i);
    const Vector fine = plus(model_.forest.surprises(model_.scales, codes, own),
                             marginal_surprises(model_.scales, codes), -kMarginalShare);
    for (Index i = 0; i < count; ++i) {
      double* scores = out + (first + i) * kScores;
      scores[0] = anchors_.log_distance(codes, i, own[i]);
      scores[1] = fine[i];
    }
  });
}

}  // namespace itl::outliers
