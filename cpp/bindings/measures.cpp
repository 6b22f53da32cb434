#include <optional>

#include "bindings/bind.hpp"
#include "measures/spread.hpp"
#include "regression/regression.hpp"

namespace itl {
namespace {

py::tuple deviations(const StridedArray& points, bool with_slopes) {
  const MatrixView x = view_of(points);
  require(x.rows > 0, "there are no rows");
  Array result(x.cols), slopes({with_slopes ? x.rows : 0, x.cols});
  trimmed_deviations(x, result.mutable_data(), with_slopes ? slopes.mutable_data() : nullptr);
  return py::make_tuple(result, slopes);
}

py::tuple regress(const StridedArray& inputs, const Array& targets,
                  const std::optional<Array>& weights, double bandwidth, bool intercept,
                  Index max_iter, double tol, int threads) {
  const MatrixView x = view_of(inputs);
  require(x.rows > 0 && x.cols > 0 && targets.size() == x.rows &&
              (!weights || weights->size() == x.rows),
          "the targets and weights do not fit the rows");
  const double *y = targets.data(), *w = weights ? weights->data() : nullptr;
  const regression::Fit fit = run_released(threads, py::none(), [&](Context& context) {
    return regression::fit(x, y, w, {bandwidth, intercept, {max_iter, tol}}, context);
  });
  return py::make_tuple(Array(x.cols, fit.coefficients.data()), fit.coefficients.back(),
                        fit.bandwidth, fit.scale, fit.iterations, fit.converged);
}

}  // namespace

void bind_measures(py::module_ module) {
  module.def("deviations", deviations);
  module.def("regress", regress);
}

}  // namespace itl
