#include "bindings/bind.hpp"
#include "regression/linear/fit.hpp"

namespace itl::bindings {
namespace {

Array rows_of(const Columns& matrix) {
  Array result({matrix.rows(), matrix.cols()});
  double* entry = result.mutable_data();
  for (Index i = 0; i < matrix.rows(); ++i) {
    for (Index c = 0; c < matrix.cols(); ++c) *entry++ = matrix(i, c);
  }
  return result;
}

py::dict fit_linear(const StridedArray& inputs, const Array& targets,
                    const std::optional<Array>& weights, const StridedArray& covariates,
                    std::optional<double> width, bool intercept, Index max_iter, double tol,
                    int threads) {
  namespace linear = regression::linear;
  const MatrixView x = view_of(inputs), places = view_of(covariates);
  require(x.rows > 0 && x.cols + intercept > 0 && targets.size() == x.rows &&
              places.rows == x.rows && (!weights || weights->size() == x.rows),
          "the targets, weights and covariates do not fit the rows");
  const double *y = targets.data(), *w = weights ? weights->data() : nullptr;
  py::array_t<bool> mask(x.rows);
  bool* const marks = mask.mutable_data();
  const linear::Fit fit = run_released(threads, py::none(), [&](Context& context) {
    auto found =
        linear::fit(x, y, w, places, {width.value_or(0), intercept, max_iter, tol}, context);
    linear::mark_inliers(x, y, found, marks);
    return found;
  });
  return record("coefficients"_a = array_of(fit.coefficients), "errors"_a = array_of(fit.errors),
                "freedoms"_a = array_of(fit.freedoms),
                "least_squares"_a = array_of(fit.least_squares), "inlier_mask"_a = mask,
                "bandwidth"_a = fit.bandwidth, "scale"_a = fit.scale, "n_iter"_a = fit.iterations,
                "converged"_a = fit.converged, "centres"_a = array_of(fit.centres),
                "root"_a = rows_of(fit.root), "held_out"_a = rows_of(fit.held_out));
}

}  // namespace

void bind_regression(py::module_ module) {
  module.def("fit_linear", fit_linear, "inputs"_a, "targets"_a, "weights"_a, "covariates"_a,
             py::kw_only(), "bandwidth"_a, "intercept"_a, "max_iter"_a, "tol"_a, "threads"_a);
}

}  // namespace itl::bindings
