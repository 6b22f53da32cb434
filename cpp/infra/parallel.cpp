#include "infra/parallel.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#if defined(_OPENMP)
#include <dlfcn.h>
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

std::atomic<int> most_default_threads{std::numeric_limits<int>::max()};

#if defined(_OPENMP)
using Pause = int(omp_pause_resource_t);

// The runtime in use is whichever was loaded first, and PyTorch 2.4 brings one without this
// function. Linking to it would fail there, or find it in a second runtime that has no threads.
Pause* find_pause() {
  Dl_info runtime;
  if (!dladdr(reinterpret_cast<void*>(&omp_get_max_threads), &runtime)) return nullptr;
  void* library = dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  return library ? reinterpret_cast<Pause*>(dlsym(library, "omp_pause_resource_all")) : nullptr;
}

Pause* const pause_runtime = find_pause();
bool threads_lost = false;

// A child forked while libgomp has idle threads would wait for them for ever. So they are ended
// before the fork, or else the child does without threads.
[[maybe_unused]] const int fork_handler =
    pause_runtime ? pthread_atfork([] { pause_runtime(omp_pause_soft); }, nullptr, nullptr)
                  : pthread_atfork(nullptr, nullptr, [] { threads_lost = true; });

int usable_threads(int wanted) {
  if (threads_lost) return 1;
  return wanted > 0 ? wanted : std::min<int>(omp_get_max_threads(), most_default_threads);
}

template <class Work>
void on_each_worker(int workers, Work work) {
#pragma omp parallel num_threads(workers)
  work(omp_get_thread_num());
}
#else
int usable_threads(int wanted) { return std::max(wanted, 1); }

template <class Work>
void on_each_worker(int, Work work) {
  work(0);
}
#endif

}  // namespace

Context::Context(int threads, Monitor monitor)
    : threads_(usable_threads(threads)), monitor_(std::move(monitor)) {}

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

void limit_default_threads(int most) { most_default_threads = most; }

const char* instruction_set() { return ITLKIT_INSTRUCTION_SET; }

int openmp_version() {
#if defined(_OPENMP)
  return _OPENMP;
#else
  return 0;
#endif
}

}  // namespace itl
