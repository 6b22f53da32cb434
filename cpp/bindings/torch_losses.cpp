#include "bindings/bind.hpp"
#include "zedm/batch_reading.hpp"
#include "zedm/loss.hpp"

namespace itl::bindings {
namespace {

template <class Real>
using Cells = py::array_t<Real, py::array::c_style>;

template <class Real>
zedm::OutputBatch<Real> output_batch(const py::array& outputs, const py::array& targets, Index cols,
                                     Index places) {
  require(Cells<Real>::check_(outputs) && Cells<Real>::check_(targets),
          "expected contiguous arrays, both of float32 or both of float64");
  require(cols > 0 && places > 0 && outputs.size() > 0 && outputs.size() == targets.size() &&
              outputs.size() % cols == 0 && outputs.size() / cols % places == 0,
          "the outputs and the targets do not fill the same rows");
  return {static_cast<const Real*>(outputs.data()), static_cast<const Real*>(targets.data()),
          outputs.size() / cols / places, cols, places};
}

// A tuple, in the order of the fields: a dictionary would show in a small batch's time.
py::tuple batch_reading(const py::array& outputs, const py::array& targets, Index cols,
                        Index places, Index step, Index median_step, double reach,
                        bool sees_offset) {
  require(step > 0 && median_step > 0 && reach > 0, "the steps and the reach must be positive");
  const auto read = [&](const auto& batch) {
    return run_released(1, py::none(), [&](Context&) {
      return zedm::read_batch(batch, std::min(step, outputs.size()),
                              std::min(median_step, outputs.size()), reach, sees_offset);
    });
  };
  const zedm::BatchReading found = outputs.itemsize() == sizeof(float)
                                       ? read(output_batch<float>(outputs, targets, cols, places))
                                       : read(output_batch<double>(outputs, targets, cols, places));
  return py::make_tuple(found.total, found.misfit, found.offset, found.error_deviation,
                        found.target_deviation, found.output_deviation, found.correlation);
}

template <class Real>
py::tuple batch_loss_in(const py::array& outputs, const py::array& targets, Index cols,
                        double bandwidth, double share, int threads) {
  const auto batch = output_batch<Real>(outputs, targets, cols, 1);
  Cells<Real> loss(std::vector<Index>{});
  Cells<Real> gradient(std::vector<Index>(outputs.shape(), outputs.shape() + outputs.ndim()));
  const double value =
      run_released(threads, py::none(), [&, out = gradient.mutable_data()](Context& context) {
        return zedm::batch_loss(batch, bandwidth, share, out, context);
      });
  *loss.mutable_data() = static_cast<Real>(value);
  return py::make_tuple(loss, gradient);
}

py::tuple batch_loss_of(const py::array& outputs, const py::array& targets, Index cols,
                        double bandwidth, double share, int threads) {
  const auto call =
      outputs.itemsize() == sizeof(float) ? batch_loss_in<float> : batch_loss_in<double>;
  return call(outputs, targets, cols, bandwidth, share, threads);
}

}  // namespace

void bind_torch_losses(py::module_ module) {
  module.def("read_batch", batch_reading);
  module.def("batch_loss", batch_loss_of);
}

}  // namespace itl::bindings
