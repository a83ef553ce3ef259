#include "support/parallel.hpp"

#include <atomic>
#include <exception>
#include <future>
#include <thread>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace geowhiten {
namespace {

// Runs `work` on this thread and on `threads - 1` new ones, which help to start each other.
//
// A loop has threads of its own, because OpenMP's pool is shared with other libraries and does not
// survive a fork: once any of them has used it, a child would wait for its threads for ever.
void run_on(Index threads, const std::function<void()>& work) {
  if (threads <= 1) return work();
  auto others = std::async(std::launch::async, [&] { run_on(threads / 2, work); });
  run_on(threads - threads / 2, work);
  others.get();
}

}  // namespace

int thread_limit() {
#ifdef _OPENMP
  return omp_get_max_threads();
#else
  return 1;
#endif
}

void parallel_for(const Team& team, Index count, Index block,
                  const std::function<void(Index, Index)>& body) {
  const auto caller = std::this_thread::get_id();
  std::atomic<Index> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr failure;
  const auto work = [&] {
    try {
      for (Index begin; !failed && (begin = next.fetch_add(block)) < count;) {
        if (std::this_thread::get_id() == caller) team.poll();
        body(begin, std::min(begin + block, count));
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  run_on(std::min<Index>(team.threads, (count + block - 1) / block), work);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace geowhiten
