#include "bindings/bind.hpp"
#include "regression/local/fit.hpp"
#include "regression/noise/intervals.hpp"

namespace itl::bindings {
namespace {

namespace local = regression::local;
namespace noise = regression::noise;

local::Layout layout_for(const MatrixView& table, const std::vector<Index>& levels, int degree) {
  require(table.cols > 0 && length(levels) == table.cols, "the levels do not fit the columns");
  return {levels, degree};
}

py::array_t<double, py::array::f_style> matrix_of(const Columns& matrix) {
  py::array_t<double, py::array::f_style> result({matrix.rows(), matrix.cols()});
  for (Index c = 0; c < matrix.cols(); ++c) {
    std::copy_n(matrix.col(c), matrix.rows(), result.mutable_data() + c * matrix.rows());
  }
  return result;
}

// As plain values, which the estimator saves.
py::dict model_record(const local::Model& model) {
  py::list ladders;
  for (Index l = 0; l < length(model.ladders); ++l) {
    const local::Scale& scale = model.scales[l];
    const local::Ladder& ladder = model.ladders[l];
    ladders.append(record("places"_a = matrix_of(scale.places), "ranges"_a = scale.ranges,
                          "deviations"_a = scale.deviations, "is_stacked"_a = ladder.is_stacked,
                          "widths"_a = ladder.widths, "first"_a = ladder.first,
                          "squared_biases"_a = ladder.squared_biases));
  }
  return record("ladders"_a = ladders, "weights"_a = array_of(model.weights),
                "means"_a = array_of(model.means), "effects"_a = array_of(model.offsets.effects),
                "leverages"_a = array_of(model.offsets.leverages),
                "shares"_a = matrix_of(model.shares));
}

local::Model model_from(const py::dict& fields, const local::Layout& layout) {
  const auto vector = [](py::handle values) {
    const auto array = values.cast<Array>();
    return Vector(array.data(), array.data() + array.size());
  };
  const auto matrix = [](py::handle values) {
    return Columns(view_of(values.cast<StridedArray>()));
  };
  local::Model model{{},
                     {},
                     vector(fields["weights"]),
                     vector(fields["means"]),
                     {vector(fields["effects"]), vector(fields["leverages"])},
                     matrix(fields["shares"])};
  const Index sites = length(model.weights), columns = layout.columns();
  bool fits = sites > 0 && length(model.means) == sites &&
              length(model.offsets.effects) == layout.axes() &&
              length(model.offsets.leverages) == layout.axes();
  for (const py::handle own : fields["ladders"]) {
    const local::Scale& scale = model.scales.emplace_back(
        local::Scale{matrix(own["places"]), vector(own["ranges"]), vector(own["deviations"]), {}});
    const local::Ladder& ladder = model.ladders.emplace_back(
        local::Ladder{own["is_stacked"].cast<bool>(), own["widths"].cast<std::vector<Vector>>(),
                      own["first"].cast<Index>(), vector(own["squared_biases"])});
    fits &= scale.places.rows() == sites && scale.places.cols() == layout.axes() &&
            length(scale.ranges) == columns && length(scale.deviations) == columns &&
            ladder.size() > 0 && ladder.first > 0 && length(ladder.squared_biases) == ladder.size();
    for (Index k = 0; k < ladder.size(); ++k) fits &= length(ladder.widths[k]) == (k ? columns : 0);
  }
  require(fits && !model.ladders.empty() && model.shares.rows() == 1 &&
              model.shares.cols() == length(local::members_of(model.ladders)),
          "the model does not fit the columns");
  return model;
}

py::dict fit_local(const StridedArray& inputs, const Array& targets,
                   const std::optional<Array>& weights, const std::vector<Index>& levels,
                   int degree, const Vector& widths, bool robust, bool stacked, int threads) {
  const MatrixView x = view_of(inputs);
  const local::Layout layout = layout_for(x, levels, degree);
  require(x.rows > 0 && targets.size() == x.rows && (!weights || weights->size() == x.rows),
          "the targets and weights do not fit the rows");
  require(widths.empty() || (length(widths) == x.cols && !stacked), "the widths do not fit");
  const double *y = targets.data(), *w = weights ? weights->data() : nullptr;
  const local::Fit fit = run_released(threads, py::none(), [&](Context& context) {
    return local::fit(x, y, w, layout, {widths, robust, stacked}, context);
  });
  return record("model"_a = model_record(fit.model), "nodes"_a = array_of(fit.curve.nodes),
                "values"_a = array_of(fit.curve.values), "errors"_a = array_of(fit.curve.errors),
                "held_out"_a = matrix_of(fit.held_out), "widths"_a = array_of(fit.widths),
                "margins"_a = array_of(fit.margins), "centre"_a = fit.centre, "unit"_a = fit.unit,
                "noise"_a = fit.noise, "spread"_a = fit.spread, "kept"_a = array_of(fit.kept));
}

py::tuple predict_local(const py::dict& fields, const StridedArray& inputs,
                        const std::vector<Index>& levels, int degree, int threads) {
  const MatrixView x = view_of(inputs);
  const local::Layout layout = layout_for(x, levels, degree);
  const local::Model model = model_from(fields, layout);
  const local::Average found = run_released(threads, py::none(), [&](Context& context) {
    return local::predict(model, layout, layout.places_of(x), context);
  });
  return py::make_tuple(array_of(found.values), array_of(found.variances),
                        array_of(found.squared_biases));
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

template <class Ask>
auto ask_intervals(const StridedArray& held_out, const std::vector<Index>& levels,
                   const StridedArray& covariates, Ask ask) {
  const MatrixView sample = view_of(held_out), queries = view_of(covariates);
  require(sample.rows > 0 && queries.cols > 0 && queries.cols == length(levels) &&
              sample.cols == noise::kHeldOutColumns + queries.cols,
          "the held-out rows do not fit the queries");
  return run_released(1, py::none(),
                      [&](Context&) { return ask(sample, noise::Covariates{queries, levels}); });
}

py::array_t<double> noise_deviations(const StridedArray& held_out, const std::vector<Index>& levels,
                                     const StridedArray& covariates) {
  return array_of(ask_intervals(held_out, levels, covariates, noise::deviations));
}

py::array_t<double> interval_ends(const StridedArray& held_out, const std::vector<Index>& levels,
                                  const StridedArray& covariates, const Array& errors,
                                  double coverage) {
  require(errors.size() == view_of(covariates).rows, "the errors do not fit the queries");
  const double* sizes = errors.data();
  return matrix_of(
      ask_intervals(held_out, levels, covariates, [=](const auto& sample, const auto& at) {
        return noise::intervals(sample, at, sizes, coverage);
      }));
}

}  // namespace

void bind_smoothing(py::module_ module) {
  module.def("fit", fit_local, "inputs"_a, "targets"_a, "weights"_a, py::kw_only(), "levels"_a,
             "degree"_a, "widths"_a, "robust"_a, "stacked"_a, "threads"_a);
  module.def("predict", predict_local, "model"_a, "inputs"_a, py::kw_only(), "levels"_a, "degree"_a,
             "threads"_a);
  module.def("interpolate", interpolate_curve, "nodes"_a, "values"_a, "inputs"_a, "threads"_a);
  module.def("deviations", noise_deviations, "held_out"_a, "levels"_a, "covariates"_a);
  module.def("interval", interval_ends, "held_out"_a, "levels"_a, "covariates"_a, "errors"_a,
             "coverage"_a);
}

}  // namespace itl::bindings
