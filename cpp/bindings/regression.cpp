#include "bindings/bind.hpp"
#include "regression/linear/fit.hpp"

namespace itl::bindings {
namespace {

py::dict fit_linear(const StridedArray& inputs, const Array& targets,
                    const std::optional<Array>& weights, std::optional<double> width,
                    bool intercept, Index max_iter, double tol, int threads) {
  const MatrixView x = view_of(inputs);
  require(x.rows > 0 && x.cols > 0 && targets.size() == x.rows &&
              (!weights || weights->size() == x.rows),
          "the targets and weights do not fit the rows");
  const double *y = targets.data(), *w = weights ? weights->data() : nullptr;
  py::array_t<bool> mask(x.rows);
  bool* const marks = mask.mutable_data();
  const regression::Fit fit = run_released(threads, py::none(), [&](Context& context) {
    auto found = regression::fit(x, y, w, {width.value_or(0), intercept, {max_iter, tol}}, context);
    regression::mark_inliers(x, y, found, marks);
    return found;
  });
  return record(
      "coef"_a = Array(x.cols, fit.coefficients.data()), "intercept"_a = fit.coefficients.back(),
      "coef_stderr"_a = Array(x.cols, fit.errors.data()), "intercept_stderr"_a = fit.errors.back(),
      "inlier_mask"_a = mask, "bandwidth"_a = fit.bandwidth, "scale"_a = fit.scale,
      "n_iter"_a = fit.iterations, "converged"_a = fit.converged);
}

}  // namespace

void bind_regression(py::module_ module) {
  module.def("fit_linear", fit_linear, "inputs"_a, "targets"_a, "weights"_a, py::kw_only(),
             "bandwidth"_a, "intercept"_a, "max_iter"_a, "tol"_a, "threads"_a);
}

}  // namespace itl::bindings
