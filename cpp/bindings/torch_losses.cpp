// Results are tuples, in the order of the fields: a dictionary would show in a small batch's time.
#include "bindings/bind.hpp"
#include "zedm/batch_loss.hpp"
#include "zedm/batch_reading.hpp"
#include "zedm/class_reading.hpp"
#include "zedm/output_scales.hpp"

namespace itl::bindings {
namespace {

template <class Real>
using Cells = py::array_t<Real, py::array::c_style>;
using Optional = std::optional<py::array>;

// Calls work(Real{}) for the array's precision.
template <class Work>
py::object in_precision_of(const py::array& array, Work work) {
  if (array.itemsize() == sizeof(float)) return work(float{});
  return work(double{});
}

// The `count` values of an array, or null for None.
template <class Real>
const Real* cells_of(const Optional& array, Index count) {
  if (!array) return nullptr;
  require(Cells<Real>::check_(*array), "expected contiguous arrays of matching types");
  require(count > 0 && array->size() == count, "the arrays do not fill the same rows");
  return static_cast<const Real*>(array->data());
}

Index rows_of(const py::array& outputs, Index cols) {
  require(cols > 0 && outputs.size() % cols == 0, "the outputs do not fill their rows");
  return outputs.size() / cols;
}

template <class Real>
Cells<Real> shaped_like(const py::array& array) {
  return Cells<Real>(std::vector<Index>(array.shape(), array.shape() + array.ndim()));
}

py::tuple batch_reading(const py::array& outputs, const py::array& targets, Index cols,
                        Index places, Index step, Index median_step, double reach, bool sees_offset,
                        bool seeks_labels, const Optional& weights) {
  require(step > 0 && median_step > 0 && reach > 0, "the steps and the reach must be positive");
  const Index size = outputs.size();
  require(places > 0 && rows_of(outputs, cols) % places == 0, "the places do not fit the rows");
  return in_precision_of(outputs, [&](auto zero) {
    using Real = decltype(zero);
    const zedm::OutputBatch<Real> batch{cells_of<Real>(outputs, size),
                                        cells_of<Real>(targets, size), size / cols / places, cols,
                                        places};
    const Real* counted = cells_of<Real>(weights, cols);
    const zedm::BatchReading found = run_released(1, py::none(), [&](Context&) {
      return zedm::read_batch(batch, std::min(step, size), std::min(median_step, size), reach,
                              sees_offset, seeks_labels, counted);
    });
    return py::make_tuple(found.total, found.misfit, found.offset, found.error_deviation,
                          found.target_deviation, found.output_deviation, found.correlation,
                          found.one_value, found.two_values, found.gap, found.worst, found.dissent);
  });
}

// None if all are 1.
py::object scales_of(const py::array& outputs, const py::array& targets, Index cols, Index places,
                     Index step, double size, double per_error, double per_offset,
                     double per_target, double per_output, double doubt, double least) {
  const Index count = outputs.size();
  require(step > 0, "the step must be positive");
  require(places > 0 && rows_of(outputs, cols) % places == 0, "the places do not fit the rows");
  const zedm::ScaleRule rule{per_error, per_offset, per_target, per_output, doubt, least};
  return in_precision_of(outputs, [&](auto zero) -> py::object {
    using Real = decltype(zero);
    const zedm::OutputBatch<Real> batch{cells_of<Real>(outputs, count),
                                        cells_of<Real>(targets, count), count / cols / places, cols,
                                        places};
    Cells<Real> scales(cols);
    Real* each = scales.mutable_data();
    const bool narrower = run_released(1, py::none(), [&](Context&) {
      return zedm::output_scales(batch, std::min(step, count), rule, size, each);
    });
    return narrower ? py::object(scales) : py::none();
  });
}

// The errors and, if the classes have weights, the rows' masses come first.
py::tuple class_reading(const py::array& outputs, const py::array& classes, Index cols,
                        std::int64_t ignore_index, const Optional& weights, Index step,
                        int threads) {
  require(step > 0, "the step must be positive");
  const Index rows = rows_of(outputs, cols);
  return in_precision_of(outputs, [&](auto zero) {
    using Real = decltype(zero);
    const zedm::ClassBatch<Real> batch{cells_of<Real>(outputs, rows * cols),
                                       cells_of<std::int64_t>(classes, rows),
                                       rows,
                                       cols,
                                       ignore_index,
                                       cells_of<Real>(weights, std::max<Index>(cols, 2))};
    Cells<Real> errors = shaped_like<Real>(outputs);
    std::optional<Cells<Real>> masses;
    if (weights) masses.emplace(rows);
    Real *cells = errors.mutable_data(), *each = masses ? masses->mutable_data() : nullptr;
    const zedm::ClassReading found = run_released(threads, py::none(), [&](Context& context) {
      return zedm::read_classes(batch, std::min(step, rows), cells, each, context);
    });
    return py::make_tuple(errors, masses, found.mass, found.total, found.size, found.dissent);
  });
}

// The loss, or each kernel's term if there is no share, and the gradient. Without targets, the
// outputs are the errors, and the gradient overwrites them.
py::tuple batch_loss_of(const py::array& outputs, const Optional& targets, Index cols,
                        const Optional& weights, const Optional& masses, const Optional& scales,
                        double bandwidth, std::optional<double> share, int threads) {
  const Index rows = rows_of(outputs, cols), mass_count = masses ? masses->size() : 0;
  const Index scale_count = scales ? scales->size() : 0;
  return in_precision_of(outputs, [&](auto zero) {
    using Real = decltype(zero);
    const zedm::LossBatch<Real> batch{cells_of<Real>(outputs, rows * cols),
                                      cells_of<Real>(targets, rows * cols),
                                      rows,
                                      cols,
                                      cells_of<Real>(weights, cols),
                                      cells_of<Real>(masses, mass_count),
                                      mass_count,
                                      cells_of<Real>(scales, scale_count),
                                      scale_count};
    Cells<Real> loss(share ? std::vector<Index>{} : std::vector<Index>{rows});
    py::array gradient = targets ? py::array(shaped_like<Real>(outputs)) : outputs;
    Real *slopes = static_cast<Real*>(gradient.mutable_data()), *terms = loss.mutable_data();
    const double value = run_released(threads, py::none(), [&](Context& context) {
      return zedm::batch_loss(batch, bandwidth, share.value_or(1), slopes, share ? nullptr : terms,
                              context);
    });
    if (share) *terms = static_cast<Real>(value);
    return py::make_tuple(loss, gradient);
  });
}

}  // namespace

void bind_torch_losses(py::module_ module) {
  module.def("read_batch", batch_reading);
  module.def("output_scales", scales_of);
  module.def("read_classes", class_reading);
  module.def("batch_loss", batch_loss_of);
}

}  // namespace itl::bindings
