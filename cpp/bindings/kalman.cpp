#include "streams/kalman/kalman.hpp"

#include <cmath>

#include "bindings/shared_stream.hpp"

namespace itl::bindings {
namespace {

using streams::ByStep, streams::Kalman, streams::StateSpace, streams::Steps;
using SharedKalman = Shared<Kalman>;

// Reads a call's model from a dictionary of C-ordered float64 arrays and functions, which the
// caller keeps alive. The functions are called without the GIL, and take it.
class ModelReader {
 public:
  ModelReader(const py::dict& parts, Index states, Index sensors, Index count)
      : parts_(parts), n_(states), m_(sensors), count_(count) {}

  StateSpace read() const {
    StateSpace model{array("transition", n_ * n_),
                     array("observation", m_ * n_),
                     array("process_noise", n_ * n_),
                     array("observation_noise", m_ * m_),
                     array("shift", n_),
                     linearization("move", n_),
                     linearization("observe", m_),
                     nullptr};
    if (const py::handle function = find("residual")) {
      model.residual = [function, m = m_](Index step, double* expected) {
        const WithGil held;
        copy_out(call_at(function, step, expected, m), m, expected);
      };
    }
    return model;
  }

 private:
  py::handle find(const char* name) const { return PyDict_GetItem(parts_.ptr(), key(name).ptr()); }

  ByStep array(const char* name, Index size) const {
    const py::handle part = find(name);
    if (!part) return {};
    require(Array::check_(part), "expected a C-ordered array of floats");
    const auto values = py::reinterpret_borrow<Array>(part);
    require(values.size() == size || values.size() == count_ * size,
            "a matrix has the wrong shape");
    return {values.data(), values.size() == size ? 0 : size};
  }

  streams::Linearize linearization(const char* name, Index rows) const {
    const py::handle function = find(name);
    if (!function) return nullptr;
    return [function, rows, n = n_](Index step, const double* state, double* value, double* slope) {
      const WithGil held;
      const py::tuple both = call_at(function, step, state, n);
      copy_out(both[0], rows, value);
      copy_out(both[1], rows * n, slope);
    };
  }

  static py::object call_at(py::handle function, Index step, const double* values, Index size) {
    Array argument(size);
    std::copy_n(values, size, argument.mutable_data());
    return call_python(function, py::make_tuple(step, argument));
  }

  static void copy_out(const py::object& result, Index size, double* to) {
    const auto values = py::cast<Array>(result);
    require(values.size() == size, "a function's result has the wrong shape");
    std::copy_n(values.data(), size, to);
  }

  const py::dict& parts_;
  Index n_, m_, count_;
};

Steps steps_into(py::dict& found, const Kalman& kalman, const std::vector<Index>& leading) {
  const auto make = [&](const char* name, std::initializer_list<Index> trailing) {
    std::vector<Index> shape = leading;
    shape.insert(shape.end(), trailing);
    Array values(shape);
    found[key(name)] = values;
    return values.mutable_data();
  };
  const Index n = kalman.states();
  return {leading.empty() ? 1 : leading[0], nullptr, make("state", {n}), make("covariance", {n, n}),
          make("weight", {kalman.sensors()})};
}

// model_at(steps taken) gives the call's dictionary. It is asked within this filter's turn.
py::dict run_kalman(SharedKalman& self, const Array& measurements, py::handle model_at,
                    bool smooth) {
  py::dict found;
  const auto work = [&](Kalman& copy) {
    require(measurements.ndim() == 2 && measurements.shape(1) == copy.sensors(),
            "expected a row of measurements per step");
    const py::dict parts = call_python(model_at, py::make_tuple(copy.steps_taken()));
    Steps steps = steps_into(found, copy, {measurements.shape(0)});
    steps.measurements = measurements.data();
    const StateSpace model = ModelReader(parts, copy.states(), copy.sensors(), steps.count).read();
    run_released(1, py::none(), [&](Context& context) {
      smooth ? copy.smooth(model, steps, context) : copy.run(model, steps, context);
    });
  };
  smooth ? work(*self.clone()) : self.transact(work);
  return found;
}

// One step of the filter's own constant model. An array that would need converting gives None.
py::object update_kalman(SharedKalman& self, py::handle measurement) {
  if (!Array::check_(measurement)) return py::none();
  const auto values = py::reinterpret_borrow<Array>(measurement);
  return self.use([&](Kalman& kalman) -> py::object {
    const double* z = values.data();
    if (values.ndim() != 1 || values.size() != kalman.sensors() ||
        reinterpret_cast<std::uintptr_t>(static_cast<const void*>(z)) % alignof(double) != 0 ||
        std::any_of(z, z + values.size(), [](double value) { return std::isinf(value); })) {
      return py::none();
    }
    Array state(kalman.states());
    kalman.update({}, {1, z, state.mutable_data()});
    return py::object(std::move(state));
  });
}

std::unique_ptr<SharedKalman> new_kalman(const Array& state, const Array& covariance, Index sensors,
                                         const py::dict& constants, std::optional<double> width) {
  const Index n = state.size();
  require(n >= 1 && sensors >= 1 && covariance.size() == n * n, "the sizes do not match");
  return std::make_unique<SharedKalman>(
      streams::make_kalman({n, sensors, state.data(), covariance.data(),
                            ModelReader(constants, n, sensors, 1).read(), width}));
}

}  // namespace

void bind_kalman(py::module_& module) {
  bind_stream<Kalman>(module, "Kalman")
      .def(py::init(&new_kalman), "state"_a, "covariance"_a, "sensors"_a, "constants"_a, "width"_a)
      .def("update", update_kalman)
      .def("run", run_kalman)
      .def("read", [](SharedKalman& self) {
        return self.use([](Kalman& kalman) {
          py::dict found;
          const Steps steps = steps_into(found, kalman, {});
          kalman.read(steps.state, steps.covariance, steps.weight);
          return found;
        });
      });
}

}  // namespace itl::bindings
