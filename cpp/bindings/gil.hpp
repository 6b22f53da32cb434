// Letting go of the GIL and taking it back, also while the interpreter exits.
//
// Before Python 3.14, a daemon thread that asks for the GIL during the exit is ended by unwinding
// its stack. That aborts in a destructor or an OpenMP region, and elsewhere frees Python objects
// without the GIL. Such a thread sleeps here until the process ends, as it does in later Pythons.
// pybind11's own guards do not, so the bindings use only these.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <thread>

namespace itl::bindings {

namespace py = pybind11;

// Returns call(), a function of Python's C API that may wait for the GIL.
template <class Call>
auto or_sleep_through_exit(Call call) {
  struct Sleeper {
    bool returned = false;
    ~Sleeper() {
      while (!returned) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } sleeper;
  const auto result = call();
  sleeper.returned = true;
  return result;
}

// Python's record of this thread, from when it last let go of the GIL.
inline thread_local PyThreadState* released_thread = nullptr;

inline void release_gil() { released_thread = PyEval_SaveThread(); }

inline void retake_gil() {
  or_sleep_through_exit([] { return PyEval_RestoreThread(released_thread), true; });
}

struct WithoutGil {
  WithoutGil() { release_gil(); }
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() { retake_gil(); }
};

// Only within a WithoutGil, and on its thread.
struct WithGil {
  WithGil() { retake_gil(); }
  WithGil(const WithGil&) = delete;
  ~WithGil() { release_gil(); }
};

// Calls Python code, which lets go of the GIL whenever another thread wants it.
inline py::object call_python(py::handle function, const py::tuple& arguments,
                              const py::dict& keywords = {}) {
  PyObject* result = or_sleep_through_exit(
      [&] { return PyObject_Call(function.ptr(), arguments.ptr(), keywords.ptr()); });
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

// Throws what a signal's handler raises.
inline void handle_signals() {
  if (or_sleep_through_exit(PyErr_CheckSignals) != 0) throw py::error_already_set();
}

}  // namespace itl::bindings
