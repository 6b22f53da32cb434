#include "streams/streams.hpp"

#include <cmath>
#include <mutex>

#include "bindings/bind.hpp"

namespace itl::bindings {
namespace {

using streams::Filter;
using streams::Tracker;
using Flags = py::array_t<bool, py::array::c_style | py::array::forcecast>;

// A tracker or filter that Python threads may share. Each call is applied whole or not at all.
template <class Stream>
class Shared {
 public:
  explicit Shared(std::unique_ptr<Stream> stream) : stream_(std::move(stream)) {}

  // Calls work(stream) in its turn. The turn's holder may need the GIL, so wait without it.
  template <class Work>
  auto use(Work work) {
    std::unique_lock turn(mutex_, std::try_to_lock);
    if (!turn) {
      const WithoutGil released;
      turn.lock();
    }
    return work(*stream_);
  }

  // Calls work(copy), and keeps the copy unless that throws.
  template <class Work>
  void transact(Work work) {
    use([&](Stream& stream) {
      auto copy = stream.clone();
      work(*copy);
      stream_ = std::move(copy);
    });
  }

  std::unique_ptr<Stream> clone() {
    return use([](Stream& stream) { return stream.clone(); });
  }

 private:
  std::unique_ptr<Stream> stream_;
  std::recursive_mutex mutex_;  // A signal handler may call in during a run.
};

template <class Stream>
auto bind_stream(py::module_& module, const char* name) {
  using Self = Shared<Stream>;
  return py::class_<Self>(module, name, py::module_local())
      .def("width", [](Self& self) { return self.use([](Stream& s) { return s.width(); }); })
      .def("save",
           [](Self& self) {
             streams::Archive archive;
             self.use([&](Stream& stream) { stream.exchange(archive); });
             py::dict state;
             for (const auto& [name, values] : archive.fields())
               state[name.c_str()] = array_of(values);
             return state;
           })
      .def("load", [](Self& self, const py::dict& state) {
        streams::Archive::Fields fields;
        for (const auto& [name, saved] : state) {
          const auto values = py::cast<Array>(saved);
          fields[py::cast<std::string>(name)].assign(values.data(), values.data() + values.size());
        }
        streams::Archive archive(std::move(fields));
        self.transact([&](Stream& stream) {
          stream.exchange(archive);
          archive.finish_loading();
        });
      });
}

template <class... Settings>
auto shared_tracker(std::unique_ptr<Tracker> (*make)(Index, Settings...)) {
  return [make](Index window, Settings... settings) {
    require(window >= 2, "window must be at least 2");
    return std::make_unique<Shared<Tracker>>(make(window, settings...));
  };
}

void bind_trackers(py::module_& module) {
  using Self = Shared<Tracker>;
  bind_stream<Tracker>(module, "Tracker")
      .def("largest_sample",
           [](Self& self) { return self.use([](Tracker& t) { return t.largest_sample(); }); })
      .def("update",
           [](Self& self, double sample) {
             return self.use([=](Tracker& tracker) { return tracker.update(sample); });
           })
      .def("run", [](Self& self, const Array& samples) {
        Array widths(samples.size());
        const Index count = samples.size();
        self.transact([=, from = samples.data(), to = widths.mutable_data()](Tracker& tracker) {
          run_released(1, py::none(),
                       [&](Context& context) { tracker.run(from, count, to, context); });
        });
        return widths;
      });
  module.def("fixed_point_tracker", shared_tracker(streams::fixed_point_tracker), "window"_a,
             "init"_a);
  module.def("robust_tracker", shared_tracker(streams::robust_tracker), "window"_a, "init"_a);
  module.def("gradient_tracker", shared_tracker(streams::gradient_tracker), "window"_a, "init"_a,
             "step"_a, "eps"_a);
}

double update_filter(Shared<Filter>& self, const double* input, Index size, double desired) {
  double output, error, width;
  self.transact([&](Filter& filter) {
    require(size == 1 || size == filter.taps(), "expected a sample or a regressor");
    Context context(1);
    filter.run({1, input, size > 1, &desired, nullptr, &output, &error, &width}, context);
  });
  return error;
}

py::dict run_filter(Shared<Filter>& self, const Array& input, const Array& desired,
                    const std::optional<Flags>& adapt) {
  const Index count = desired.size();
  require(!adapt || adapt->size() == count, "expected one flag per sample");
  Array output(count), error(count), width(count);
  const streams::Block block{count,
                             input.data(),
                             input.ndim() == 2,
                             desired.data(),
                             adapt ? adapt->data() : nullptr,
                             output.mutable_data(),
                             error.mutable_data(),
                             width.mutable_data()};
  self.transact([&](Filter& filter) {
    require(input.size() == count * (block.rows ? filter.taps() : 1), "the shapes do not match");
    run_released(1, py::none(), [&](Context& context) { filter.run(block, context); });
  });
  return record("output"_a = output, "error"_a = error, "bandwidth"_a = width);
}

void bind_filters(py::module_& module) {
  using Self = Shared<Filter>;
  using Optional = std::optional<double>;
  bind_stream<Filter>(module, "Filter")
      .def(py::init([](Index taps, double step, bool normalize, Optional forgetting,
                       Optional regularization, Optional width, Shared<Tracker>* tracker,
                       std::optional<Index> window, double fiducial) {
             require(taps >= 1 && window.value_or(2) >= 2, "too few taps, or too short a window");
             const auto copy = tracker ? tracker->clone() : nullptr;
             return std::make_unique<Self>(
                 streams::make_filter(taps, {step, normalize, forgetting, regularization},
                                      {width, copy.get(), window, fiducial}));
           }),
           "taps"_a, "step"_a = 0.0, "normalize"_a = false, "forgetting"_a = py::none(),
           "regularization"_a = py::none(), "width"_a = py::none(), "tracker"_a = py::none(),
           "window"_a = py::none(), "fiducial"_a = 1.0)
      .def("update", [](Self& self, double sample,
                        double desired) { return update_filter(self, &sample, 1, desired); })
      .def("update_row",
           [](Self& self, const Array& regressor, double desired) {
             return update_filter(self, regressor.data(), regressor.size(), desired);
           })
      .def("run", run_filter)
      .def("weights",
           [](Self& self) {
             return self.use([](Filter& filter) {
               Array weights(filter.taps());
               filter.read_weights(weights.mutable_data());
               return weights;
             });
           })
      .def("set_weights", [](Self& self, const Array& weights) {
        self.use([&](Filter& filter) {
          require(weights.size() == filter.taps(), "expected one weight per tap");
          filter.set_weights(weights.data());
        });
      });
}

}  // namespace

void bind_streams(py::module_ module) {
  bind_trackers(module);
  bind_filters(module);
}

}  // namespace itl::bindings
