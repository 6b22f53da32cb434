#include "bindings/bind.hpp"
#include "regression/local/fit.hpp"
#include "regression/noise/intervals.hpp"

namespace itl::bindings {
namespace {

namespace local = regression::local;

local::Layout layout_for(const MatrixView& table, const std::vector<Index>& levels, int degree) {
  require(table.cols > 0 && length(levels) == table.cols, "the levels do not fit the columns");
  return {levels, degree};
}

// The model's values by site are packed as rows: the places' axes, and then this many more.
constexpr Index kSiteValues = 5;

py::array_t<double> packed(const local::Model& model) {
  const Index axes = model.places.cols(), sites = model.places.rows();
  py::array_t<double> rows({axes + kSiteValues, sites});
  double* out = rows.mutable_data();
  for (Index a = 0; a < axes; ++a) out = std::copy_n(model.places.col(a), sites, out);
  for (const Vector* row : {&model.weights, &model.means, &model.variances, &model.biases.weights,
                            &model.biases.squares}) {
    out = std::copy(row->begin(), row->end(), out);
  }
  return rows;
}

local::Model unpacked(const MatrixView& rows, const Vector& offsets) {
  const Index axes = rows.rows - kSiteValues, sites = rows.cols;
  const auto row = [&](Index k) {
    return Vector(rows.data + k * sites, rows.data + (k + 1) * sites);
  };
  return {Columns({rows.data, sites, axes, 1, sites}),
          row(axes),
          row(axes + 1),
          row(axes + 2),
          {row(axes + 3), row(axes + 4)},
          offsets};
}

py::dict fit_local(const StridedArray& inputs, const Array& targets,
                   const std::optional<Array>& weights, const std::vector<Index>& levels,
                   int degree, const Vector& widths, bool robust, bool adaptive, int threads) {
  const MatrixView x = view_of(inputs);
  const local::Layout layout = layout_for(x, levels, degree);
  require(x.rows > 0 && targets.size() == x.rows && (!weights || weights->size() == x.rows),
          "the targets and weights do not fit the rows");
  require((widths.empty() || length(widths) == x.cols) && (!adaptive || layout.is_curve()),
          "the options do not fit the columns");
  const double *y = targets.data(), *w = weights ? weights->data() : nullptr;
  const local::Fit fit = run_released(threads, py::none(), [&](Context& context) {
    return local::fit(x, y, w, layout, {widths, robust, adaptive}, context);
  });
  return record("sites"_a = packed(fit.model), "offsets"_a = array_of(fit.model.offsets),
                "nodes"_a = array_of(fit.curve.nodes), "values"_a = array_of(fit.curve.at.values),
                "errors"_a = array_of(fit.curve.at.errors), "widths"_a = array_of(fit.widths),
                "margins"_a = array_of(fit.margins), "centre"_a = fit.centre, "unit"_a = fit.unit,
                "noise"_a = fit.noise, "spread"_a = fit.spread, "kept"_a = array_of(fit.kept));
}

py::tuple predict_local(const Array& sites, const StridedArray& inputs,
                        const std::vector<Index>& levels, int degree, const Vector& widths,
                        const Vector& offsets, bool with_errors, double spread, int threads) {
  const MatrixView x = view_of(inputs), rows = view_of(sites);
  const local::Layout layout = layout_for(x, levels, degree);
  require(rows.rows == layout.axes() + kSiteValues && length(offsets) == layout.axes() &&
              rows.cols > 0 && length(widths) == x.cols,
          "the model does not fit the columns");
  const local::Predictions found = run_released(threads, py::none(), [&](Context& context) {
    return local::predict(unpacked(rows, offsets), layout, widths, x, with_errors, spread, context);
  });
  return py::make_tuple(array_of(found.values), array_of(found.errors));
}

py::array_t<double> interpolate_curve(const Array& nodes, const Array& values,
                                      const StridedArray& inputs, int threads) {
  require(nodes.size() > 0 && values.size() == nodes.size(), "the values do not fit the nodes");
  const MatrixView x = view_of(inputs);
  require(x.cols == 1, "expected one column");
  py::array_t<double> result(x.rows);
  const double *places = nodes.data(), *heights = values.data();
  double* out = result.mutable_data();
  run_released(threads, py::none(), [&, count = nodes.size()](Context& context) {
    local::interpolate(places, heights, count, x, out, context);
  });
  return result;
}

py::tuple interval_ends(const StridedArray& held_out, const std::vector<Index>& levels,
                        const StridedArray& covariates, const Array& errors, double coverage) {
  const MatrixView sample = view_of(held_out), queries = view_of(covariates);
  require(sample.rows > 0 && queries.cols > 0 && queries.cols == length(levels) &&
              sample.cols == regression::noise::kHeldOutColumns + queries.cols &&
              errors.size() == queries.rows,
          "the held-out rows do not fit the queries");
  const double* sizes = errors.data();
  const Columns ends = run_released(1, py::none(), [&](Context& context) {
    return regression::noise::Intervals(sample, levels, context).ends(queries, sizes, coverage);
  });
  return py::make_tuple(array_of(Vector(ends.col(0), ends.col(0) + ends.rows())),
                        array_of(Vector(ends.col(1), ends.col(1) + ends.rows())));
}

}  // namespace

void bind_smoothing(py::module_ module) {
  module.def("fit", fit_local, "inputs"_a, "targets"_a, "weights"_a, py::kw_only(), "levels"_a,
             "degree"_a, "widths"_a, "robust"_a, "adaptive"_a, "threads"_a);
  module.def("predict", predict_local, "sites"_a, "inputs"_a, py::kw_only(), "levels"_a, "degree"_a,
             "widths"_a, "offsets"_a, "with_errors"_a, "spread"_a, "threads"_a);
  module.def("interval", interval_ends, "held_out"_a, "levels"_a, "covariates"_a, "errors"_a,
             "coverage"_a);
  module.def("interpolate", interpolate_curve, "nodes"_a, "values"_a, "inputs"_a, "threads"_a);
}

}  // namespace itl::bindings
