#include "bandwidth/degenerate.hpp"
#include "bandwidth/select.hpp"
#include "bandwidth/steps.hpp"
#include "bindings/engine.hpp"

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
    return Likelihood(Columns(view), std::move(own_weights), options.sums)
        .evaluate(width, with_moments ? Detail::kGradient : Detail::kValue, context);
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

// `rank` is that of the wanted width. Returns the history, value, passes and convergence.
py::tuple select(const StridedArray& points, const std::optional<StridedArray>& weights, int rank,
                 const std::optional<Array>& init, bool fixed_point, double tol, Index max_passes,
                 const py::tuple& call) {
  const CallOptions options(call);
  const MatrixView view = view_of(points);
  require(view.rows >= 2 && 0 <= rank && rank <= 2, "selection needs two rows and a shape");
  require(!init || init->ndim() == rank, "the start must have the wanted shape");
  const auto start = init ? std::optional(to_width(*init, view.cols)) : std::nullopt;
  const ClimbOptions climb_options{fixed_point ? Solver::kFixedPoint : Solver::kNewton, tol,
                                   max_passes, nullptr};
  Columns own_weights = to_weights(weights, view.rows);
  const Climb result = options.run([&](Context& context) {
    return select_plain(Columns(view), std::move(own_weights), static_cast<Shape>(rank), start,
                        climb_options, options.sums, context);
  });
  return py::make_tuple(stacked(result.history), result.value, result.passes, result.converged);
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
}

}  // namespace itl
