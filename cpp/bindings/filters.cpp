// Complex arrays cross as pairs of floats. A call says whether its arrays are complex, and that
// turns a real filter into a complex one; real arrays get None from a complex filter.
#include "bindings/shared_stream.hpp"
#include "streams/filters/predictor.hpp"
#include "streams/streams.hpp"

namespace itl::bindings {
namespace {

using streams::Block, streams::Filter, streams::Layout;
using SharedFilter = Shared<Filter>;
using Flags = py::array_t<bool, py::array::c_style | py::array::forcecast>;

auto copy_as(bool complex) {
  return [complex](Filter& filter) {
    return complex && !filter.layout().complex ? filter.to_complex() : filter.clone();
  };
}

// Returns work(filter), unless the filter is complex and the call is not.
template <class Work>
py::object if_it_fits(SharedFilter& self, bool complex, Work work) {
  return self.use([&](Filter& filter) -> py::object {
    if (filter.layout().complex && !complex) return py::none();
    return work(filter);
  });
}

void require_input(const Block& block, Index size, Layout layout, bool complex) {
  layout.complex = complex;
  require(size == block.count * (block.rows ? layout.size() : layout.frame()),
          "the input has the wrong shape");
}

// An ordinary sample cannot fail, and needs no copy of the filter.
py::object update_filter(SharedFilter& self, const double* input, Index size, bool row,
                         const double* desired, bool adapt, bool complex) {
  return if_it_fits(self, complex, [&](Filter& filter) {
    double output[2], error[2] = {}, width;
    const Block block{1, input, row, desired, &adapt, output, error, &width};
    require_input(block, size, filter.layout(), complex);
    if (filter.layout().complex == complex && filter.is_safe(block)) {
      filter.run(block, nullptr);
    } else {
      self.transact(copy_as(complex), [&](Filter& copy) { copy.run(block, nullptr); });
    }
    return py::reinterpret_steal<py::object>(complex ? PyComplex_FromDoubles(error[0], error[1])
                                                     : PyFloat_FromDouble(error[0]));
  });
}

py::object run_filter(SharedFilter& self, const Array& input, bool rows, const Array& desired,
                      const std::optional<Flags>& adapt, bool complex) {
  const Index count = desired.size() / (complex ? 2 : 1);
  require(!adapt || adapt->size() == count, "expected one flag per sample");
  Array output(desired.size()), error(desired.size()), width(count);
  const Block block{count,
                    input.data(),
                    rows,
                    desired.data(),
                    adapt ? adapt->data() : nullptr,
                    output.mutable_data(),
                    error.mutable_data(),
                    width.mutable_data()};
  return if_it_fits(self, complex, [&](Filter& filter) {
    require_input(block, input.size(), filter.layout(), complex);
    self.transact(copy_as(complex), [&](Filter& copy) {
      run_released(1, py::none(), [&](Context& context) { copy.run(block, &context); });
    });
    return record("output"_a = output, "error"_a = error, "bandwidth"_a = width);
  });
}

py::object predict_with(SharedFilter& self, const Array& input, bool rows, Index count,
                        bool complex) {
  Array output(count * (complex ? 2 : 1));
  const Block block{count, input.data(), rows, nullptr, nullptr, output.mutable_data()};
  return if_it_fits(self, complex, [&](Filter& filter) {
    require_input(block, input.size(), filter.layout(), complex);
    if (count == 1 && filter.layout().complex == complex) {
      filter.predict(block, nullptr);
    } else {
      // On a copy, since a signal handler may replace the filter meanwhile.
      const auto copy = copy_as(complex)(filter);
      run_released(1, py::none(), [&](Context& context) { copy->predict(block, &context); });
    }
    return output;
  });
}

std::unique_ptr<SharedFilter> new_filter(
    Index taps, Index channels, bool complex, bool recursive, std::optional<double> step,
    bool normalize, std::optional<double> forgetting, std::optional<double> regularization,
    std::optional<double> width, Shared<streams::Tracker>* tracker, std::optional<Index> window,
    double fiducial, bool nonlinear) {
  require(taps >= 1 && channels >= 1 && window.value_or(2) >= 2, "a size is too small");
  require(recursive ? !step : !forgetting, "the setting belongs to the other rule");
  return std::make_unique<SharedFilter>(
      streams::make_filter({{taps, channels, complex},
                            {recursive, step, normalize, forgetting, regularization},
                            {width, tracker ? tracker->clone() : nullptr, window, fiducial},
                            nonlinear}));
}

using streams::Predictor;

// Unless it is to `keep` the samples, the predictor stays as it was.
py::object run_predictor(Shared<Predictor>& self, const Array& samples, bool keep) {
  Array output(samples.size()), width(samples.size());
  const auto run = [count = samples.size(), from = samples.data(), outputs = output.mutable_data(),
                    widths = width.mutable_data()](Predictor& copy) {
    run_released(1, py::none(),
                 [&](Context& context) { copy.run(from, count, outputs, widths, context); });
  };
  keep ? self.transact(run) : run(*self.clone());
  return record("output"_a = output, "bandwidth"_a = width);
}

void bind_predictor(py::module_& module) {
  using Self = Shared<Predictor>;
  bind_stream<Predictor>(module, "Predictor")
      .def(py::init([](Index taps, bool nonlinear) {
        require(taps >= 1, "a size is too small");
        return std::make_unique<Self>(streams::make_predictor(taps, nonlinear));
      }))
      .def("update",
           [](Self& self, double sample) {
             return self.use([=](Predictor& p) { return p.update(sample); });
           })
      .def("run", run_predictor);
}

}  // namespace

void bind_filters(py::module_& module) {
  bind_predictor(module);
  using Self = SharedFilter;
  bind_stream<Filter>(module, "Filter")
      .def(py::init(&new_filter), "taps"_a, "channels"_a, "complex"_a, "recursive"_a,
           "step"_a = py::none(), "normalize"_a = true, "forgetting"_a = py::none(),
           "regularization"_a = py::none(), "width"_a = py::none(), "tracker"_a = py::none(),
           "window"_a = py::none(), "fiducial"_a = 1.0, "nonlinear"_a = false)
      .def("width", [](Self& self) { return self.use([](Filter& f) { return f.width(); }); })
      .def("update",
           [](Self& self, double sample, double desired, bool adapt) {
             return update_filter(self, &sample, 1, false, &desired, adapt, false);
           })
      .def("update_array",
           [](Self& self, const Array& input, bool row, double real, double imaginary, bool adapt,
              bool complex) {
             const double desired[] = {real, imaginary};
             return update_filter(self, input.data(), input.size(), row, desired, adapt, complex);
           })
      .def("run", run_filter)
      .def("predict", predict_with)
      .def("weights",
           [](Self& self) {
             return self.use([](Filter& filter) {
               Array weights(filter.layout().size());
               filter.read_weights(weights.mutable_data());
               return weights;
             });
           })
      .def("set_weights", [](Self& self, const Array& weights, bool complex) {
        return if_it_fits(self, complex, [&](Filter& filter) {
          require_input({1, nullptr, true}, weights.size(), filter.layout(), complex);
          self.transact(copy_as(complex), [&](Filter& copy) { copy.set_weights(weights.data()); });
          return py::bool_(true);
        });
      });
}

}  // namespace itl::bindings
