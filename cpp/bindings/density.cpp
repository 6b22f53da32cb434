#include <map>

#include "bindings/engine.hpp"
#include "bindings/reflection.hpp"
#include "density/bounded.hpp"
#include "density/column/estimate.hpp"
#include "density/cumulative.hpp"
#include "density/table/conditional.hpp"
#include "density/table/stacking.hpp"

namespace itl::bindings {
namespace {

Array bounded_log_sums(const engine::KernelSums& kernels, const StridedArray& targets,
                       const Array& ends, double log_total, py::handle call) {
  const CallOptions options(call);
  const MatrixView view = view_of(targets);
  require(view.cols == kernels.dims() && kernels.weight_columns() == 1, "the targets do not fit");
  const reflection::Bounds bounds = to_bounds(ends, view.cols);
  Array result(view.rows);
  options.run([&, out = result.mutable_data()](Context& context) {
    density::bounded_log_sums(kernels, bounds, log_total, view, options.sums, out, context);
  });
  return result;
}

Array held_out_log_sums(const StridedArray& rows, const StridedArray& weights,
                        const Array& given_width, const std::optional<Array>& ends,
                        py::handle call) {
  const CallOptions options(call);
  const MatrixView view = view_of(rows);
  const Columns own_weights = to_weights(weights, view.rows);
  require(view.rows >= 2 && own_weights.cols() == 1, "expected two rows, with one weight each");
  const Width width = to_width(given_width, view.cols);
  const reflection::Bounds bounds = to_bounds(ends, view.cols);
  Array result(view.rows);
  options.run([&, out = result.mutable_data()](Context& context) {
    density::held_out_log_sums(Columns(view), own_weights, width, bounds, options.sums, out,
                               context);
  });
  return result;
}

Vector to_vector(py::handle values) {
  const auto array = values.cast<Array>();
  return {array.data(), array.data() + array.size()};
}

density::Cumulative make_cumulative(const Array& ascending, const std::optional<Array>& weights,
                                    double width) {
  require(!weights || weights->size() == ascending.size(), "the weights do not fit the rows");
  return {to_vector(ascending), weights ? to_vector(*weights) : Vector(), width};
}

Array evaluate_cumulative(const density::Cumulative& cumulative, const Array& targets,
                          const std::optional<Array>& ends, py::handle call) {
  const reflection::Bounds bounds = to_bounds(ends, 1);
  Array result(targets.size());
  CallOptions(call).run([&, out = result.mutable_data()](Context& context) {
    cumulative.evaluate(targets.data(), targets.size(), bounds, out, context);
  });
  return result;
}

using density::Curve, density::CurveParts, density::Ensemble, density::Scale;

// The members of a struct that are saved, by name.
template <class Owner>
struct Saved {
  std::vector<std::pair<const char*, Vector Owner::*>> vectors;
  std::vector<std::pair<const char*, double Owner::*>> numbers;

  py::dict to_dict(const Owner& owner) const {
    py::dict saved;
    for (const auto& [name, member] : vectors) saved[key(name)] = array_of(owner.*member);
    for (const auto& [name, member] : numbers) saved[key(name)] = owner.*member;
    return saved;
  }

  Owner from_dict(py::handle saved) const {
    Owner owner;
    for (const auto& [name, member] : vectors) owner.*member = to_vector(saved[key(name)]);
    for (const auto& [name, member] : numbers) owner.*member = py::cast<double>(saved[key(name)]);
    return owner;
  }
};

const Saved<CurveParts> kSavedCurve{{{"knots", &CurveParts::knots},
                                     {"logs", &CurveParts::logs},
                                     {"held_out_logs", &CurveParts::held_out_logs},
                                     {"tail_scales", &CurveParts::tail_scales},
                                     {"bounds", &CurveParts::bounds},
                                     {"extremes", &CurveParts::extremes},
                                     {"atoms", &CurveParts::atoms},
                                     {"atom_masses", &CurveParts::atom_masses}},
                                    {{"atom_width", &CurveParts::atom_width},
                                     {"step", &CurveParts::step},
                                     {"observations", &CurveParts::observations}}};
const Saved<Scale> kSavedScale{
    {{"fences", &Scale::fences},
     {"ends", &Scale::ends},
     {"tail_scales", &Scale::tail_scales},
     {"bounds", &Scale::bounds},
     {"atoms", &Scale::atoms}},
    {{"centre", &Scale::centre}, {"spread", &Scale::spread}, {"step", &Scale::step}}};

// A method of one number, as one of an array.
template <class Method>
auto each_value(Method method) {
  return [method](const Curve& curve, const Array& values, py::handle call) {
    Array result(values.size());
    CallOptions(call).run([&, in = values.data(), out = result.mutable_data()](Context& context) {
      constexpr Index kBand = 4096;
      const Index count = values.size();
      context.parallel_for(ceil_div(count, kBand), 50.0 * count, [&](Index task, int) {
        for (Index i = task * kBand; i < std::min(count, (task + 1) * kBand); ++i) {
          out[i] = std::invoke(method, curve, in[i]);
        }
      });
    });
    return result;
  };
}

Curve estimate_column(const StridedArray& values, const std::optional<Array>& weights, double low,
                      double high, py::handle call) {
  const MatrixView view = view_of(values);
  require(view.rows > 0 && view.cols == 1, "expected one column");
  require(!weights || weights->size() == view.rows, "the weights do not fit the rows");
  return CallOptions(call).run([&](Context& context) {
    const auto amounts = stats::amounts_of(weights ? weights->data() : nullptr, view.rows);
    return Curve(density::estimate_column(Columns(view), amounts, low, high, context));
  });
}

py::tuple estimate_table(const StridedArray& table, const std::optional<Array>& weights,
                         const std::vector<Index>& levels, const std::optional<Array>& ends,
                         py::handle call) {
  const MatrixView view = view_of(table);
  require(view.rows > 0 && view.cols == length(levels), "the levels do not fit the table");
  require(!weights || weights->size() == view.rows, "the weights do not fit the rows");
  const reflection::Bounds bounds = to_bounds(ends, view.cols);
  auto fit = CallOptions(call).run([&](Context& context) {
    const auto amounts = stats::amounts_of(weights ? weights->data() : nullptr, view.rows);
    return density::estimate_table(view, amounts, levels, bounds, context);
  });
  return py::make_tuple(std::move(fit.ensemble), array_of(fit.folds));
}

py::dict parts_of(const Ensemble& ensemble) {
  py::list columns, members;
  for (const density::ColumnLayout& column : ensemble.layout().columns) {
    columns.append(column.is_numeric() ? kSavedScale.to_dict(column.scale)
                                       : record("levels"_a = column.levels));
  }
  for (const density::Mixture& member : ensemble.members())
    members.append(array_of(member.numbers));
  return record("columns"_a = columns, "members"_a = members);
}

Ensemble ensemble_of(const py::dict& saved) {
  std::vector<density::ColumnLayout> columns;
  for (const py::handle column : saved["columns"]) {
    const Index levels = column.contains("levels") ? column["levels"].cast<Index>() : 0;
    require(levels >= 0, "a column has a negative number of levels");
    columns.push_back({levels, levels ? Scale{} : kSavedScale.from_dict(column)});
  }
  density::Layout layout(std::move(columns));
  std::vector<density::Mixture> members;
  for (const py::handle numbers : saved["members"])
    members.emplace_back(layout).numbers = to_vector(numbers);
  require(length(members) >= 4, "the estimate lacks members");
  return Ensemble(std::move(layout), std::move(members));
}

MatrixView rows_for(const Ensemble& ensemble, const StridedArray& rows,
                    const std::optional<Array>& folds) {
  const MatrixView view = view_of(rows);
  require(view.cols == length(ensemble.layout().columns), "the rows do not fit the estimate");
  require(!folds || folds->size() == view.rows, "the folds do not fit the rows");
  return view;
}

Array table_log_density(const Ensemble& ensemble, const StridedArray& rows,
                        const std::optional<Array>& folds, py::handle call) {
  const MatrixView view = rows_for(ensemble, rows, folds);
  Array result(view.rows);
  CallOptions(call).run([&, out = result.mutable_data()](Context& context) {
    ensemble.log_density(view, folds ? folds->data() : nullptr, out, context);
  });
  return result;
}

Array cell_surprises(const Ensemble& ensemble, const StridedArray& rows,
                     const std::optional<Array>& folds, py::handle call) {
  const MatrixView view = rows_for(ensemble, rows, folds);
  Array result({view.rows, view.cols});
  CallOptions(call).run([&, out = result.mutable_data()](Context& context) {
    density::cell_surprises(ensemble, view, folds ? folds->data() : nullptr, out, context);
  });
  return result;
}

Array summarise_conditionals(const Ensemble& ensemble, const StridedArray& rows, Index column,
                             const std::string& name, const StridedArray& arguments,
                             py::handle call) {
  using density::Summary;
  static const std::map<std::string, Summary> kSummaries{{"cdf", Summary::kCdf},
                                                         {"quantile", Summary::kQuantile},
                                                         {"mean", Summary::kMean},
                                                         {"mean_of_exp", Summary::kMeanOfExp}};
  const Summary summary = kSummaries.at(name);
  const MatrixView view = rows_for(ensemble, rows, {}), given = view_of(arguments);
  require(0 <= column && column < view.cols, "there is no such column");
  require(given.rows == view.rows, "the arguments do not fit the rows");
  Array result({given.rows, given.cols});
  CallOptions(call).run([&, out = result.mutable_data()](Context& context) {
    density::summarise_conditionals(ensemble, view, column, summary, given, out, context);
  });
  return result;
}

Array draw_rows(const Ensemble& ensemble, const Array& uniforms, py::handle call) {
  const MatrixView view = view_of(uniforms);
  const Index columns = length(ensemble.layout().columns);
  require(view.cols == ensemble.uniforms(), "the uniform numbers do not fit the estimate");
  Array result({view.rows, columns});
  CallOptions(call).run(
      [&, out = result.mutable_data()](Context& context) { ensemble.draw(view, out, context); });
  return result;
}

}  // namespace

void bind_density(py::module_ module) {
  module.def("bounded_log_sums", bounded_log_sums);
  py::class_<Curve>(module, "Curve", py::module_local())
      .def(py::init([](const py::dict& saved) { return Curve(kSavedCurve.from_dict(saved)); }))
      .def("parts", [](const Curve& curve) { return kSavedCurve.to_dict(curve.parts()); })
      .def("log_density", each_value(&Curve::log_density))
      .def("held_out_log_density", each_value(&Curve::held_out_log_density))
      .def("cdf", each_value(&Curve::cdf))
      .def("quantile", each_value(&Curve::quantile))
      .def("draw", each_value(&Curve::draw));
  py::class_<Ensemble>(module, "Ensemble", py::module_local())
      .def(py::init(&ensemble_of))
      .def_property_readonly("uniforms", &Ensemble::uniforms)
      .def("parts", parts_of)
      .def("log_density", table_log_density)
      .def("surprises", cell_surprises)
      .def("conditional", summarise_conditionals)
      .def("draw", draw_rows);
  module.def("estimate_table", estimate_table);
  module.def("estimate_column", estimate_column);
  module.def("held_out_log_sums", held_out_log_sums);
  py::class_<density::Cumulative>(module, "Cumulative", py::module_local())
      .def(py::init(&make_cumulative))
      .def("evaluate", evaluate_cumulative);
}

}  // namespace itl::bindings
