#include "bandwidth/degenerate.hpp"
#include "bandwidth/rules.hpp"
#include "bandwidth/select.hpp"
#include "bindings/engine.hpp"
#include "bindings/reflection.hpp"

namespace itl::bindings {
namespace {

using bandwidth::Degenerate, bandwidth::Rule, bandwidth::Solver;

py::dict evaluate(const StridedArray& points, const std::optional<StridedArray>& weights,
                  const Array& given_width, py::handle call, bool with_moments) {
  const CallOptions options(call);
  const MatrixView view = view_of(points);
  require(view.rows >= 2, "the likelihood needs two rows");
  const Width width = to_width(given_width, view.cols);
  Columns own_weights = to_weights(weights, view.rows);
  const bandwidth::Evaluation at = options.run([&](Context& context) {
    const bandwidth::Likelihood likelihood(Columns(view), std::move(own_weights), options.sums);
    return with_moments ? likelihood.evaluate_scatter(width, context)
                        : likelihood.evaluate(width, bandwidth::Derivatives::kNone, context);
  });
  py::dict result = record("value"_a = at.value);
  if (!with_moments) return result;
  result["scatter"] = to_array({width.shape, width.dims, at.scatter});
  result["stepped"] = to_array(bandwidth::moved(width, fixed_point_step(width, at)));
  return result;
}

Array stacked(const std::vector<Width>& widths) {
  std::vector<Index> shape(to_array(widths[0]).ndim() + 1, widths[0].dims);
  shape[0] = length(widths);
  Array result(shape);
  double* out = result.mutable_data();
  for (const Width& width : widths) out = std::copy(width.values.begin(), width.values.end(), out);
  return result;
}

py::dict describe_selection(const bandwidth::Selection& found) {
  py::list columns;
  for (const bandwidth::ColumnReport& column : found.columns) {
    columns.append(record("step"_a = column.step, "heap_step"_a = column.heap_step,
                          "min_bandwidth"_a = column.lowest,
                          "atoms"_a = py::tuple(py::cast(column.atoms))));
  }
  const bandwidth::Climb& climb = found.climb;
  return record("history"_a = stacked(climb.history), "log_likelihood"_a = climb.value,
                "n_iter"_a = climb.passes, "converged"_a = climb.converged,
                "n_passes"_a = found.passes, "n_merged"_a = found.merged,
                "few_rows"_a = found.has_prior, "n_set_aside"_a = found.set_aside,
                "columns"_a = columns, "curve"_a = found.curve);
}

py::dict select_width(const StridedArray& points, const std::optional<StridedArray>& weights,
                      py::handle call, py::handle shape, bool robust,
                      const std::optional<Array>& start, const std::optional<Array>& bounds,
                      py::handle solver, double tol, Index max_passes,
                      std::vector<std::optional<double>> resolutions, bool steadied,
                      Vector multiples) {
  const CallOptions options(call);
  const MatrixView view = view_of(points);
  require(view.rows >= 2, "selection needs two rows");
  bandwidth::Request request;
  request.shape = to_shape(shape);
  if (start) request.start = to_width(*start, view.cols);
  require(!start || request.start->shape == request.shape, "the start must have the wanted shape");
  request.bounds = to_bounds(bounds, view.cols);
  request.climb.solver = variant_named<Solver>(
      solver, {{"newton", Solver::kNewton}, {"fixed_point", Solver::kFixedPoint}});
  request.climb.tol = tol;
  request.climb.max_passes = max_passes;
  require(resolutions.empty() || length(resolutions) == view.cols, "expected a step per column");
  request.resolutions = std::move(resolutions);
  request.steadied = steadied;
  request.sums = options.sums;
  request.curve = std::move(multiples);
  Columns own_weights = to_weights(weights, view.rows);
  return describe_selection(options.run([&](Context& context) {
    const auto run = robust ? bandwidth::select_robust : bandwidth::select_plain;
    return run(Columns(view), std::move(own_weights), request, context);
  }));
}

Array apply_rule(py::handle name, const StridedArray& points,
                 const std::optional<StridedArray>& weights, py::handle shape) {
  const MatrixView view = view_of(points);
  require(view.rows >= 2, "a rule needs two rows");
  const Rule rule =
      variant_named<Rule>(name, {{"scott", Rule::kScott}, {"silverman", Rule::kSilverman}});
  return to_array(
      rule_of_thumb(rule, Columns(view), to_weights(weights, view.rows), to_shape(shape)));
}

void bind_degenerate(py::module_& module) {
  static const py::handle error_type = py::exception<Degenerate>(module, "Degenerate").release();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Degenerate& found) {
      py::object error = error_type();
      error.attr("column") = found.column;
      error.attr("cause") = name_of(found.cause, {{"constant", Degenerate::kConstant},
                                                  {"range", Degenerate::kRange},
                                                  {"singular", Degenerate::kSingular},
                                                  {"twin rows", Degenerate::kTwinRows},
                                                  {"twin values", Degenerate::kTwinValues},
                                                  {"layers", Degenerate::kLayers}});
      py::set_error(error_type, error);
    }
  });
}

}  // namespace

void bind_bandwidth(py::module_ module) {
  bind_degenerate(module);
  module.def("evaluate", evaluate, "points"_a, "weights"_a, "width"_a, "options"_a,
             "with_moments"_a);
  module.def("select", select_width, "points"_a, "weights"_a, "options"_a, py::kw_only(), "shape"_a,
             "robust"_a, "start"_a, "bounds"_a, "solver"_a, "tol"_a, "max_passes"_a,
             "resolutions"_a, "steadied"_a, "multiples"_a);
  module.def("rule_of_thumb", apply_rule);
  module.def("normal_width", [](double rows, Index columns) {
    return bandwidth::normal_reference({Shape::kScalar, columns, {1.0}}, rows).values[0];
  });
}

}  // namespace itl::bindings
