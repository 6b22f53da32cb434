#include "bindings/engine.hpp"
#include "bindings/reflection.hpp"
#include "density/bounded.hpp"
#include "density/cumulative.hpp"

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

Array cumulative(const Array& ascending, const std::optional<Array>& weights, double width,
                 const std::optional<Array>& ends, const Array& targets, py::handle call) {
  const CallOptions options(call);
  require(!weights || weights->size() == ascending.size(), "the weights do not fit the rows");
  const reflection::Bounds bounds = to_bounds(ends, 1);
  Array result(targets.size());
  options.run([&, out = result.mutable_data()](Context& context) {
    density::Cumulative(ascending.data(), weights ? weights->data() : nullptr, ascending.size(),
                        width)
        .evaluate(targets.data(), targets.size(), bounds, out, context);
  });
  return result;
}

}  // namespace

void bind_density(py::module_ module) {
  module.def("bounded_log_sums", bounded_log_sums);
  module.def("cumulative", cumulative);
}

}  // namespace itl::bindings
