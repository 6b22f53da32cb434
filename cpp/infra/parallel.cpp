#include "infra/parallel.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#if defined(_OPENMP)
#include <omp.h>
#include <pthread.h>
#endif

namespace itl {
namespace {

// Work that repays waking one more thread: about 30 µs, against 1 to 10 µs for the wake-up.
constexpr double kCyclesPerWorker = 1e5;
constexpr std::chrono::milliseconds kReportInterval{50};

// Unwinds the other tasks once one has failed; never leaves a parallel loop.
struct Stopped {};

#if defined(_OPENMP)
// A child forked while libgomp has idle threads would wait for them for ever.
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);

int default_threads() { return omp_get_max_threads(); }

template <class Work>
void on_each_worker(int workers, Work work) {
#pragma omp parallel num_threads(workers)
  work(omp_get_thread_num());
}
#else
int default_threads() { return 1; }

template <class Work>
void on_each_worker(int, Work work) {
  work(0);
}
#endif

}  // namespace

Context::Context(int threads, Monitor monitor)
    : threads_(threads > 0 ? threads : default_threads()), monitor_(std::move(monitor)) {}

void Context::checkpoint() {
  if (stopping_.load(std::memory_order_relaxed)) throw Stopped{};
  if (!monitor_ || std::this_thread::get_id() != owner_) return;
  if (Clock::now() - last_report_ < kReportInterval) return;
  monitor_(static_cast<double>(finished_) / static_cast<double>(tasks_));
  last_report_ = Clock::now();
}

int Context::workers(Index tasks, double cycles) const {
  const double useful = std::min(static_cast<double>(tasks), cycles / kCyclesPerWorker);
  return static_cast<int>(std::clamp(useful, 1.0, static_cast<double>(threads_)));
}

void Context::await(const std::atomic<Index>& counter, Index value) {
  for (int spins = 0; counter.load(std::memory_order_acquire) < value; ++spins) {
    checkpoint();
    if (spins > 200) std::this_thread::yield();
  }
}

void Context::run(Index tasks, int workers, void* body, void (*call)(void*, Index, int)) {
  tasks_ = std::max<Index>(tasks, 1);
  finished_ = 0;
  std::atomic<Index> next{0};
  std::exception_ptr failure;
  const auto work = [&](int worker) {
    try {
      for (Index task; (task = next++) < tasks; ++finished_) {
        checkpoint();
        call(body, task, worker);
      }
      // Only the calling thread can see Ctrl-C, so it keeps looking until the others are done.
      if (worker == 0) await(finished_, tasks);
    } catch (...) {
      if (!stopping_.exchange(true)) failure = std::current_exception();
    }
  };
  workers > 1 ? on_each_worker(workers, work) : work(0);
  stopping_ = false;
  if (failure) std::rethrow_exception(failure);
}

const char* instruction_set() { return ITLKIT_INSTRUCTION_SET; }

int openmp_version() {
#if defined(_OPENMP)
  return _OPENMP;
#else
  return 0;
#endif
}

}  // namespace itl
