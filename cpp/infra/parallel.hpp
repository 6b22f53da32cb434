// Threads, cancellation and progress: the one place that knows OpenMP.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

#include "infra/common.hpp"

namespace itl {

// What one call from outside may use, and how it is stopped.
class Context {
 public:
  // Called about every 50 ms on the thread that made the context, with the finished share of the
  // current parallel loop. It stops the work by throwing.
  using Monitor = std::function<void(double)>;

  // `threads` = 0 follows OpenMP's setting at this moment, within `limit_default_threads`.
  explicit Context(int threads = 0, Monitor monitor = nullptr);

  int threads() const { return threads_; }

  // Throws once the call is to stop. Any thread may call it; it costs about 30 ns, and every loop
  // that can outlast 100 ms should.
  void checkpoint();

  // Runs body(task, worker) for each task below `tasks`; they start in ascending order. `worker`
  // is below workers(...) and picks scratch space. `cycles` estimates the total work: small loops
  // stay on the calling thread. The first exception stops the loop and is rethrown here.
  //
  // Results must not depend on the thread count: cut the work by its size alone, and combine the
  // tasks' results in a fixed order. Loops do not nest.
  template <class Body>
  void parallel_for(Index tasks, double cycles, Body body) {
    run(tasks, workers(tasks, cycles), &body,
        [](void* erased, Index task, int worker) { (*static_cast<Body*>(erased))(task, worker); });
  }

  int workers(Index tasks, double cycles) const;

  // std::sort with checkpoints, since ten million rows take it over a second.
  template <class Values, class Less = std::less<>>
  void sort(Values& values, Less less = {}) {
    Index comparisons = 0;
    std::sort(values.begin(), values.end(), [&](const auto& a, const auto& b) {
      if ((++comparisons & 0xFFFFF) == 0) checkpoint();
      return less(a, b);
    });
  }

  // Waits until a task that started earlier has raised `counter` to `value`.
  void await(const std::atomic<Index>& counter, Index value);

 private:
  using Clock = std::chrono::steady_clock;

  void run(Index tasks, int workers, void* body, void (*call)(void*, Index, int));

  int threads_;
  Monitor monitor_;
  std::thread::id owner_ = std::this_thread::get_id();
  Clock::time_point last_report_ = Clock::now();
  std::atomic<bool> stopping_{false};
  std::atomic<Index> finished_{0};
  Index tasks_ = 1;
};

// For a process that may use fewer CPUs than OpenMP sees. `most` is at least 1.
void limit_default_threads(int most);

const char* instruction_set();
int openmp_version();  // As yyyymm, or 0 in a build without OpenMP.

}  // namespace itl
