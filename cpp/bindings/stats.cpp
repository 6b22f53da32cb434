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

Array counts_of(const Array& weights) {
  const stats::Amounts amounts = stats::amounts_of(weights.data(), weights.size());
  return array_of(
      sample_of(weights.size(), weights.size(), [&](Index i) { return amounts.count(i); }));
}

Array separate_draws(const StridedArray& distinct, const Array& counts) {
  const MatrixView x = view_of(distinct);
  require(counts.size() == x.rows, "expected a count for each row");
  const stats::Amounts amounts{{counts.data(), counts.data() + x.rows}, {}};
  return array_of(run_released(1, py::none(), [&](Context&) {
    return stats::separate_draws(x, nullptr, first_indices(x.rows), amounts);
  }));
}

py::dict sort_rows(const StridedArray& table, const Array& lead, const Array& weights,
                   int threads) {
  const MatrixView x = view_of(table);
  require(x.cols > 0 && lead.size() == x.rows && weights.size() == x.rows,
          "expected a lead and a weight for each row");
  stats::SortedRows sorted = run_released(threads, py::none(), [&](Context& context) {
    return stats::sort_rows(x, lead.data(), weights.data(), context);
  });
  Array distinct({sorted.distinct(), x.cols});
  run_released(threads, py::none(), [&, out = distinct.mutable_data()](Context& context) {
    stats::gather_distinct(x, sorted, out, context);
  });
  sorted.starts.pop_back();
  return record("distinct"_a = distinct, "order"_a = array_of(sorted.order),
                "starts"_a = array_of(sorted.starts));
}

}  // namespace

void bind_stats(py::module_ module) {
  module.def("trimmed_deviations", trimmed_deviations, "points"_a, "with_slopes"_a = false);
  module.def("covariance_factor", covariance_factor);
  module.def("counts_of", counts_of);
  module.def("separate_draws", separate_draws, "distinct"_a, "counts"_a);
  module.def("sort_rows", sort_rows, "table"_a, "lead"_a, "weights"_a, "threads"_a);
}

}  // namespace itl::bindings
