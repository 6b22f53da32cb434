#include "streams/kalman/kalman.hpp"

#include <cmath>

#include "bindings/shared_stream.hpp"
#include "streams/kalman/gaussian_sum.hpp"
#include "streams/kalman/plain.hpp"

namespace itl::bindings {
namespace {

using streams::kalman::ByStep, streams::kalman::StateSpace, streams::kalman::Steps;
using Kalman = streams::kalman::Filter;
using SharedKalman = Shared<Kalman>;

// Reads a call's model from a dictionary of C-ordered float64 arrays and functions, which the
// caller keeps alive. The functions are called without the GIL, and take it.
class ModelReader {
 public:
  ModelReader(const py::dict& parts, Index states, Index sensors, Index count, Index tracks = 1)
      : parts_(parts), n_(states), m_(sensors), count_(count), tracks_(tracks) {}

  StateSpace read() const {
    StateSpace model{array("transition", n_ * n_),
                     array("observation", m_ * n_),
                     array("process_noise", n_ * n_),
                     array("observation_noise", m_ * m_),
                     array("shift", n_),
                     linearization("move", n_),
                     linearization("observe", m_),
                     nullptr};
    model.widening = array("widening", n_);
    if (const py::handle function = find("residual")) {
      model.residual = [function, m = m_](Index step, const double* readings, double* expected) {
        const WithGil held;
        const py::tuple arguments =
            py::make_tuple(step, copy_in(readings, m), copy_in(expected, m));
        copy_out(call_python(function, arguments), m, expected);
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
    if (values.size() == size) return {values.data()};
    if (values.size() == count_ * size) return {values.data(), size};
    require(values.size() == tracks_ * count_ * size, "a matrix has the wrong shape");
    return {values.data(), size, count_ * size};
  }

  streams::kalman::Linearize linearization(const char* name, Index rows) const {
    const py::handle function = find(name);
    if (!function) return nullptr;
    return [function, rows, n = n_](Index step, const double* state, double* value, double* slope) {
      const WithGil held;
      const py::tuple both = call_python(function, py::make_tuple(step, copy_in(state, n)));
      copy_out(both[0], rows, value);
      copy_out(both[1], rows * n, slope);
    };
  }

  static Array copy_in(const double* values, Index size) {
    Array argument(size);
    std::copy_n(values, size, argument.mutable_data());
    return argument;
  }

  static void copy_out(const py::object& result, Index size, double* to) {
    const auto values = py::cast<Array>(result);
    require(values.size() == size, "a function's result has the wrong shape");
    std::copy_n(values.data(), size, to);
  }

  const py::dict& parts_;
  Index n_, m_, count_, tracks_;
};

double* new_output(py::dict& found, const char* name, std::vector<Index> shape,
                   std::initializer_list<Index> trailing = {}) {
  shape.insert(shape.end(), trailing);
  Array values(shape);
  found[key(name)] = values;
  return values.mutable_data();
}

Steps steps_into(py::dict& found, const Kalman& kalman, const std::vector<Index>& leading) {
  const Index n = kalman.states();
  return {leading.empty() ? 1 : leading.back(), nullptr, new_output(found, "state", leading, {n}),
          new_output(found, "covariance", leading, {n, n}),
          new_output(found, "weight", leading, {kalman.sensors()})};
}

// The readings have shape (steps, m), or (tracks, steps, m) for tracks that each start from the
// filter's state. Only a run over one track changes the filter. model_at(steps taken) gives the
// call's dictionary. It is asked within this filter's turn.
py::dict run_kalman(SharedKalman& self, const Array& readings, py::handle model_at,
                    const std::string& job, int threads) {
  py::dict found;
  const bool many = readings.ndim() == 3;
  const auto work = [&](Kalman& copy) {
    const Index n = copy.states(), m = copy.sensors();
    require((many || readings.ndim() == 2) && readings.shape(1 + many) == m,
            "expected a row of readings per step");
    const py::dict parts = call_python(model_at, py::make_tuple(copy.steps_taken()));
    const std::vector<Index> leading(readings.shape(), readings.shape() + 1 + many);
    const Index tracks = many ? leading[0] : 1, count = leading.back();
    Steps all = job == "score" ? Steps{count} : steps_into(found, copy, leading);
    all.readings = readings.data();
    if (job == "smooth") {
      all.widening = new_output(found, "widening", leading, {n});
      all.factors = new_output(found, "factors", leading, {2});
    }
    double* scores = new_output(found, "log_likelihood", {leading.begin(), leading.end() - 1});
    const StateSpace model = ModelReader(parts, n, m, count, tracks).read();
    const bool calls_back = model.move || model.observe || model.residual;
    run_released(calls_back ? 1 : threads, py::none(), [&](Context& context) {
      const auto follow = [&](Kalman& kalman, Index track) {
        const Steps steps = all.from(track * count, n, m);
        const StateSpace own = model.of_track(track);
        scores[track] =
            job == "smooth" ? kalman.smooth(own, steps, context) : kalman.run(own, steps, context);
      };
      if (!many) return follow(copy, 0);
      context.parallel_for(tracks, 100.0 * readings.size() * n,
                           [&](Index track, int) { follow(*copy.clone(), track); });
    });
  };
  job == "run" && !many ? self.transact(work) : work(*self.clone());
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
    kalman.update({1, z, state.mutable_data()});
    return py::object(std::move(state));
  });
}

std::unique_ptr<SharedKalman> new_kalman(const Array& state, const Array& covariance, Index sensors,
                                         const py::dict& constants, std::optional<double> width,
                                         bool known_scale, bool known_ratio) {
  const Index n = state.size();
  require(n >= 1 && sensors >= 1 && covariance.size() == n * n, "the sizes do not match");
  const streams::kalman::Start start{n, sensors, state.data(), covariance.data(),
                                     ModelReader(constants, n, sensors, 1).read()};
  return std::make_unique<SharedKalman>(
      width ? plain_filter(start, *width) : gaussian_sum_filter(start, known_scale, known_ratio));
}

}  // namespace

void bind_kalman(py::module_& module) {
  bind_stream<Kalman>(module, "Kalman")
      .def(py::init(&new_kalman), "state"_a, "covariance"_a, "sensors"_a, "constants"_a, "width"_a,
           "known_scale"_a, "known_ratio"_a)
      .def_property_readonly(
          "steps_taken",
          [](SharedKalman& self) { return self.use(std::mem_fn(&Kalman::steps_taken)); })
      .def("update", update_kalman)
      .def("run", run_kalman)
      .def("read", [](SharedKalman& self) {
        return self.use([](Kalman& kalman) {
          py::dict found;
          kalman.read(steps_into(found, kalman, {}), 0);
          return found;
        });
      });
}

}  // namespace itl::bindings
