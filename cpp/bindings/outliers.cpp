#include "bindings/bind.hpp"
#include "outliers/detector.hpp"

namespace itl::bindings {
namespace {

using outliers::Detector;

// Calls visit(name, field) for each field of a model. `resize` sees each list first.
template <class Model, class Resize, class Visit>
void visit_model(Model& model, Resize resize, Visit visit) {
  visit("rows", model.sample.rows), visit("counts", model.sample.counts);
  visit("anchors", model.anchors);
  const auto each = [&](const std::string& list, auto& items, auto fields) {
    resize(list, items);
    for (Index k = 0; k < length(items); ++k) fields(list + std::to_string(k), items[k]);
  };
  each("scales", model.scales, [&](const std::string& name, auto& scale) {
    visit(name + ".origin", scale.origin), visit(name + ".half_span", scale.half_span);
    visit(name + ".mean", scale.mean), visit(name + ".deviation", scale.deviation);
    visit(name + ".blur", scale.blur), visit(name + ".mean_surprise", scale.mean_surprise);
    visit(name + ".levels", scale.levels), visit(name + ".shares", scale.shares);
  });
  each("views", model.forest.views, [&](const std::string& name, auto& view) {
    visit(name + ".columns", view.columns), visit(name + ".places", view.places);
    visit(name + ".folds", view.folds);
  });
  each("trees", model.forest.trees, [&](const std::string& name, auto& tree) {
    visit(name + ".columns", tree.columns), visit(name + ".children", tree.children);
    visit(name + ".cuts", tree.cuts), visit(name + ".leaves", tree.leaves);
    visit(name + ".costs", tree.costs), visit(name + ".whitenings", tree.whitenings);
  });
}

// All are floats or arrays of them, so that a saved detector's checksum covers them.
py::dict detector_parts(const Detector& detector) {
  py::dict parts;
  const auto count = [&](const std::string& name, const auto& items) {
    parts[py::str(name)] = 1.0 * length(items);
  };
  visit_model(detector.model(), count, [&](const std::string& name, const auto& field) {
    if constexpr (std::is_same_v<decltype(field), const double&>) {
      parts[py::str(name)] = field;
    } else {
      parts[py::str(name)] = array_of(Vector(field.begin(), field.end()));
    }
  });
  return parts;
}

Detector detector_of(const py::dict& parts) {
  outliers::Model model;
  const auto resize = [&](const std::string& name, auto& items) {
    items.resize(parts[py::str(name)].cast<double>());
  };
  visit_model(model, resize, [&](const std::string& name, auto& field) {
    if constexpr (std::is_same_v<decltype(field), double&>) {
      field = parts[py::str(name)].cast<double>();
    } else {
      const auto array = parts[py::str(name)].cast<Array>();
      field.assign(array.data(), array.data() + array.size());
    }
  });
  return Detector(std::move(model));
}

Detector fit_detector(const StridedArray& rows, const std::vector<bool>& discrete, int threads) {
  const MatrixView table = view_of(rows);
  require(table.rows > 0 && table.cols > 0 && length(discrete) == table.cols,
          "the flags do not fit the columns");
  return run_released(threads, py::none(), [&](Context& context) {
    return Detector(outliers::fit(table, discrete, context));
  });
}

MatrixView queries_for(const Detector& detector, const StridedArray& rows) {
  require(view_of(rows).cols == length(detector.model().scales), "the rows do not fit the model");
  return view_of(rows);
}

py::array_t<double> judge_rows(const Detector& detector, const StridedArray& rows, int threads) {
  const MatrixView table = queries_for(detector, rows);
  py::array_t<double> result({table.rows, outliers::kScores});
  double* out = result.mutable_data();
  run_released(threads, py::none(), [&](Context& context) { detector.judge(table, out, context); });
  return result;
}

// The rows' codes, and their positions in the sample.
py::tuple locate_rows(const Detector& detector, const StridedArray& rows) {
  const MatrixView table = queries_for(detector, rows);
  const outliers::Model& model = detector.model();
  py::array_t<double> codes({table.rows, table.cols});
  py::array_t<Index> positions(table.rows);
  double* code = codes.mutable_data();
  Index* position = positions.mutable_data();
  run_released(1, py::none(), [&](Context& context) {
    for (Index i = 0; i < table.rows; ++i) {
      context.checkpoint();
      position[i] = model.sample.find(table, i);
      for (Index c = 0; c < table.cols; ++c) *code++ = model.scales[c].code(table(i, c));
    }
  });
  return py::make_tuple(codes, positions);
}

// Its cells and counts, and each column's number of slots.
py::tuple sample_of_detector(const Detector& detector) {
  const outliers::Model& model = detector.model();
  std::vector<Index> slots;
  for (const outliers::Scale& scale : model.scales) slots.push_back(length(scale.shares));
  return py::make_tuple(array_of(model.sample.rows), array_of(model.sample.counts), slots);
}

}  // namespace

void bind_outliers(py::module_ module) {
  py::class_<Detector>(module, "Detector", py::module_local())
      .def(py::init(&detector_of))
      .def("parts", detector_parts)
      .def("sample", sample_of_detector)
      .def("locate", locate_rows)
      .def("judge", judge_rows);
  module.def("fit", fit_detector);
}

}  // namespace itl::bindings
