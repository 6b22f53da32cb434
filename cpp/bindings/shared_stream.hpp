// What the bindings of trackers, adaptive filters and the Kalman filter share.
#pragma once

#include <memory>
#include <mutex>

#include "bindings/bind.hpp"
#include "streams/archive.hpp"

namespace itl::bindings {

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
    transact([](Stream& stream) { return stream.clone(); }, work);
  }

  // The same, on what copy_of(stream) returns.
  template <class Copy, class Work>
  void transact(Copy copy_of, Work work) {
    use([&](Stream& stream) {
      auto copy = copy_of(stream);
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
      .def("adopt",
           [](Self& self, Self& other) {
             self.transact([copy = other.clone()](Stream&) mutable { return std::move(copy); },
                           [](Stream&) {});
           })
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

void bind_filters(py::module_& module);
void bind_kalman(py::module_& module);

}  // namespace itl::bindings
