// Visiting the slots of a graph so that each comes after its neighbours.
//
// The maxmin order would do, but it jumps across the map at every step and suits only one thread.
// Taking the slots in their spatial order, each after whatever it still lacks, stays in the cache.
#pragma once

#include <atomic>
#include <stdexcept>
#include <thread>
#include <vector>

#include "support/arrays.hpp"

namespace geowhiten {

class Dependencies {
 public:
  // The graph links its own rows, and has a slot for each.
  explicit Dependencies(const Graph& graph) : graph_(graph), states_(graph.rows.size()) {
    for (Row slot = 0; slot < graph.rows.size(); ++slot) {
      states_[graph.rows[slot]].store(slot + 1, std::memory_order_relaxed);
    }
  }

  // Calls `visit(slot)` for this slot and for all that it depends on, unless some thread has done
  // so already. What a visit writes is there for those that depend on it. The `reader` is told
  // of each slot as soon as it is known to be needed.
  template <class Reader, class Visit>
  void resolve(Index first, const Reader& reader, Visit visit) {
    thread_local std::vector<Waiting> storage;
    std::vector<Waiting>& path = storage;
    path.clear();
    const Index m = graph_.neighbors.cols();
    if (states_[graph_.rows[first]].load(std::memory_order_relaxed) <= done) return;
    for (Index slot = first, next = 0;;) {
      const Row* neighbors = graph_.neighbors.row(slot).data();
      Row state = done;
      while (next < m && neighbors[next] != no_neighbor &&
             (state = settled(neighbors[next])) == done)
        ++next;
      if (state != done) {
        if (path.size() == states_.size()) throw std::invalid_argument("The graph has a cycle.");
        path.push_back({static_cast<Row>(slot), static_cast<Row>(next)});
        slot = state - 1;
        reader.prefetch_slot(slot);
        next = 0;
        continue;
      }
      std::atomic<Row>& own = states_[graph_.rows[slot]];
      if (Row open = own.load(std::memory_order_relaxed);
          open > done && own.compare_exchange_strong(open, busy)) {
        visit(slot);
        own.store(done, std::memory_order_release);
      }
      if (path.empty()) return;
      slot = path.back().slot;
      next = path.back().neighbor;
      path.pop_back();
    }
  }

 private:
  struct Waiting {
    Row slot, neighbor;
  };
  static constexpr Row done = 0, busy = -1;  // any other state is 1 more than the row's slot

  // A row is busy only once it lacks nothing, so the wait is short and never mutual.
  Row settled(Row row) const {
    Row state;
    while ((state = states_[row].load(std::memory_order_acquire)) == busy)
      std::this_thread::yield();
    return state;
  }

  const Graph graph_;
  std::vector<std::atomic<Row>> states_;  // by row
};

}  // namespace geowhiten
