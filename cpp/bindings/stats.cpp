#include "bindings/bind.hpp"
#include "infra/sampling.hpp"
#include "stats/copies.hpp"
#include "stats/counts.hpp"
#include "stats/distinct_rows.hpp"
#include "stats/moments.hpp"
#include "stats/scale.hpp"

namespace itl::bindings {
namespace {

py::dict trimmed_deviations(const StridedArray& points, bool with_slopes) {
  const MatrixView x = view_of(points);
  require(x.rows > 0, "there are no rows");
  Array deviations(x.cols), slopes({with_slopes ? x.rows : 0, x.cols});
  stats::trimmed_deviations(x, deviations.mutable_data(),
                            with_slopes ? slopes.mutable_data() : nullptr);
  return record("deviations"_a = deviations, "slopes"_a = slopes);
}

std::optional<Array> covariance_factor(const StridedArray& points) {
  const MatrixView x = view_of(points);
  require(x.rows > 0, "there are no rows");
  const stats::CovarianceFactor factor = stats::covariance_factor(Columns(x), {});
  if (factor.dependent >= 0) return std::nullopt;
  return Array({x.cols, x.cols}, factor.lower.data());
}

Array separate_draws(const StridedArray& distinct, const Array& counts) {
  const MatrixView x = view_of(distinct);
  require(counts.size() == x.rows, "expected a count for each row");
  const stats::Amounts amounts{{counts.data(), counts.data() + x.rows}, {}};
  return array_of(run_released(1, py::none(), [&](Context&) {
    return stats::separate_draws(x, nullptr, first_indices(x.rows), amounts);
  }));
}

py::dict merge_rows(const StridedArray& table, const Array& lead, const Array& weights,
                    int threads) {
  const MatrixView x = view_of(table);
  require(x.cols > 0 && lead.size() == x.rows && weights.size() == x.rows,
          "expected a lead and a weight for each row");
  const stats::MergedRows merged = run_released(threads, py::none(), [&](Context& context) {
    return stats::merge_rows(x, lead.data(), weights.data(), context);
  });
  Array distinct({merged.distinct(), x.cols}), counts(merged.distinct()), masses(merged.distinct());
  std::vector<Index> places(x.rows, -1);
  double *cells = distinct.mutable_data(), *count = counts.mutable_data();
  run_released(threads, py::none(), [&, mass = masses.mutable_data()](Context& context) {
    stats::gather_distinct(x, merged, cells, context);
    for (Index run = 0; run < merged.distinct(); ++run) {
      count[run] = merged.amounts.count(run);
      mass[run] = merged.amounts.mass(run);
      for (Index k = merged.starts[run]; k < merged.starts[run + 1]; ++k) {
        places[merged.order[k]] = run;
      }
    }
  });
  return record("distinct"_a = distinct, "firsts"_a = array_of(merged.firsts()),
                "places"_a = array_of(places), "counts"_a = counts, "masses"_a = masses);
}

}  // namespace

void bind_stats(py::module_ module) {
  module.def("trimmed_deviations", trimmed_deviations, "points"_a, "with_slopes"_a = false);
  module.def("covariance_factor", covariance_factor);
  module.def("separate_draws", separate_draws, "distinct"_a, "counts"_a);
  module.def("merge_rows", merge_rows, "table"_a, "lead"_a, "weights"_a, "threads"_a);
}

}  // namespace itl::bindings
