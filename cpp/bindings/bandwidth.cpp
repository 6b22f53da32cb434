#include "bandwidth/degenerate.hpp"
#include "bandwidth/select.hpp"
#include "bandwidth/steps.hpp"
#include "bindings/engine.hpp"
#include "density/bounded.hpp"
#include "density/cumulative.hpp"

namespace itl {
namespace {

// Returns eq. 6 and, if `with_moments`, the scatter and the width after eq. 10.
py::tuple evaluate(const StridedArray& points, const std::optional<StridedArray>& weights,
                   const Array& bandwidth, bool with_moments, const py::tuple& call) {
  const CallOptions options(call);
  const MatrixView view = view_of(points);
  require(view.rows >= 2, "the likelihood needs two rows");
  const Width width = to_width(bandwidth, view.cols);
  Columns own_weights = to_weights(weights, view.rows);
  const Evaluation at = options.run([&](Context& context) {
    const Likelihood likelihood(Columns(view), std::move(own_weights), options.sums);
    return with_moments ? likelihood.evaluate_scatter(width, context)
                        : likelihood.evaluate(width, Detail::kValue, context);
  });
  if (!with_moments) return py::make_tuple(at.value, py::none(), py::none());
  return py::make_tuple(at.value, to_array({width.shape, width.dims, at.scatter}),
                        to_array(moved(width, fixed_point_step(width, at))));
}

Array stacked(const std::vector<Width>& widths) {
  std::vector<Index> shape(static_cast<int>(widths[0].shape) + 1, widths[0].dims);
  shape[0] = length(widths);
  Array result(shape);
  double* out = result.mutable_data();
  for (const Width& width : widths) out = std::copy(width.values.begin(), width.values.end(), out);
  return result;
}

// `ends` has a row (low, high) for each column.
Box to_box(const std::optional<Array>& ends, Index dims) {
  Box box;
  require(!ends || ends->size() == 2 * dims, "the bounds do not fit the data's columns");
  for (Index a = 0; ends && a < dims; ++a) {
    box.low.push_back(ends->data()[2 * a]);
    box.high.push_back(ends->data()[2 * a + 1]);
  }
  return box;
}

// `rank` is that of the wanted width. The result is described in _native/bandwidth.pyi.
py::tuple select(const StridedArray& points, const std::optional<StridedArray>& weights, int rank,
                 bool robust, const std::optional<Array>& init, const std::optional<Array>& bounds,
                 bool fixed_point, double tol, Index max_passes, std::vector<double> curve,
                 const py::tuple& call) {
  const CallOptions options(call);
  const MatrixView view = view_of(points);
  require(view.rows >= 2 && 0 <= rank && rank <= 2, "selection needs two rows and a shape");
  require(!init || init->ndim() == rank, "the start must have the wanted shape");
  const Request request{
      static_cast<Shape>(rank),
      init ? std::optional(to_width(*init, view.cols)) : std::nullopt,
      to_box(bounds, view.cols),
      {fixed_point ? Solver::kFixedPoint : Solver::kNewton, tol, max_passes, nullptr, {}},
      options.sums,
      std::move(curve)};
  Columns own_weights = to_weights(weights, view.rows);
  const Selection found = options.run([&](Context& context) {
    return (robust ? select_robust : select_plain)(Columns(view), std::move(own_weights), request,
                                                   context);
  });
  py::list columns;
  for (const ColumnReport& column : found.columns) {
    columns.append(py::make_tuple(column.step, column.heap_step, column.lowest,
                                  py::tuple(py::cast(column.atoms))));
  }
  const Climb& climb = found.climb;
  return py::make_tuple(stacked(climb.history), climb.value, climb.passes, climb.converged,
                        found.passes, found.merged, found.set_aside, columns, found.curve);
}

// The logarithms of the kernel sums of a bounded estimate, at targets inside the bounds.
Array folded_log_sums(const KernelSums& kernels, const StridedArray& targets, const Array& bounds,
                      const Array& bandwidth, double log_total, const py::tuple& call) {
  const CallOptions options(call);
  const MatrixView view = view_of(targets);
  require(view.cols == kernels.dims() && kernels.weight_columns() == 1, "the targets do not fit");
  const Box box = to_box(bounds, view.cols);
  const Width width = to_width(bandwidth, view.cols);
  Array result(view.rows);
  double* out = result.mutable_data();
  options.run([&](Context& context) {
    bounded_log_sums(kernels, width, box, log_total, view, options.sums, out, context);
  });
  return result;
}

Array cumulative(const Array& sorted, const std::optional<Array>& weights, double width,
                 const Array& targets, const py::tuple& call) {
  const CallOptions options(call);
  require(!weights || weights->size() == sorted.size(), "the weights do not fit the rows");
  Array result(targets.size());
  double* out = result.mutable_data();
  options.run([&](Context& context) {
    const Cumulative sums(sorted.data(), weights ? weights->data() : nullptr, sorted.size(), width);
    sums.evaluate(targets.data(), targets.size(), out, context);
  });
  return result;
}

}  // namespace

void bind_bandwidth(py::module_ module) {
  static const py::handle error_type = py::exception<Degenerate>(module, "Degenerate").release();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Degenerate& found) {
      constexpr const char* kCauses[] = {"constant", "singular", "twin rows", "twin values",
                                         "layers"};
      py::set_error(error_type, py::make_tuple(kCauses[found.cause], found.column));
    }
  });
  module.def("evaluate", evaluate);
  module.def("select", select);
  module.def("folded_log_sums", folded_log_sums);
  module.def("cumulative", cumulative);
}

}  // namespace itl
