#include "support/parallel.hpp"

#include <atomic>
#include <exception>
#include <thread>

#ifdef _OPENMP
#include <omp.h>
#endif
#ifndef _WIN32
#include <pthread.h>
#endif

namespace geowhiten {
namespace {

bool pool_is_lost = false;

// A forked child would wait for ever on the threads of its parent's pool. libgomp can release them
// before the fork. libomp's own remedy is turned off by scikit-learn, so that child works alone.
void prepare_for_forks() {
#if defined(_LIBGOMP_OMP_LOCK_DEFINED) && !defined(_WIN32)
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
#elif !defined(_WIN32)
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { pool_is_lost = true; });
#endif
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
  if (team.threads == 1 || count <= block || pool_is_lost) {
    work();
  } else {
    prepare_for_forks();
#ifdef _OPENMP
#pragma omp parallel num_threads(team.threads)
#endif
    work();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace geowhiten
