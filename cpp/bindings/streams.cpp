#include "streams/streams.hpp"

#include "bindings/shared_stream.hpp"

namespace itl::bindings {
namespace {

using streams::Tracker;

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
      .def("width", [](Self& self) { return self.use([](Tracker& t) { return t.width(); }); })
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

}  // namespace

void bind_streams(py::module_ module) {
  bind_trackers(module);
  bind_filters(module);
  bind_kalman(module);
}

}  // namespace itl::bindings
