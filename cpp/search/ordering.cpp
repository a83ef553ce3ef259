// The maxmin order is the points sorted by their spacing: the distance to the nearest earlier
// point. Spacings can be found locally and in any sequence, which makes the ordering parallel.
//
// Each open point holds an upper bound on its spacing. If no other open point within that distance
// outranks it (by a greater bound, or an equal bound and a lower row), then none of them can be
// chosen before it, so the bound is its spacing. It then lowers the bounds inside its ball, and is
// settled. A point that is outranked climbs to its strongest rival and tries there.
//
// Bounds only fall, and a stale one merely delays a point, so threads need no locks and every
// interleaving gives the same spacings.
#include "search/ordering.hpp"

#include <atomic>
#include <limits>
#include <memory>

namespace geowhiten {
namespace {

// A squared bound while positive; minus the squared spacing once settled.
using State = std::atomic<double>;

struct Entry {
  double squared;
  Row row, position;
};

// An object rather than a function, so that the sort inlines it.
constexpr auto outranks = [](const Entry& a, const Entry& b) {
  return a.squared > b.squared || (a.squared == b.squared && a.row < b.row);
};

template <int D>
class Climber {
 public:
  Climber(const Tree& tree, State* states) : tree_(tree), states_(states) {}

  void settle(Row position) {
    while (states_[position].load() > 0) {
      path_.push_back(entry(position));
      while (!path_.empty()) step();
    }
  }

 private:
  Entry entry(Row position) const {
    return {states_[position].load(), tree_.rows()[position], position};
  }

  void step() {
    const Entry top = path_.back();
    State& state = states_[top.position];
    if (top.squared <= 0 || state.load() != top.squared) return path_.pop_back();

    const Index count = collect_ball(top);
    Entry strongest = top;
    for (Index i = 0; i < count; ++i) {
      const double bound = states_[positions_[i]].load(std::memory_order_acquire);
      if (bound < strongest.squared) continue;
      const Entry rival{bound, tree_.rows()[positions_[i]], positions_[i]};
      if (outranks(rival, strongest)) strongest = rival;
    }
    if (strongest.position != top.position) return path_.push_back(strongest);

    // A rival that another thread settled during the scan has lowered this bound by now.
    if (state.load() != top.squared) return;
    for (Index i = 0; i < count; ++i) {
      if (positions_[i] == top.position) continue;
      State& other = states_[positions_[i]];
      double bound = other.load(std::memory_order_acquire);
      while (squared_[i] < bound && !other.compare_exchange_weak(bound, squared_[i])) {
      }
    }
    state.store(-top.squared, std::memory_order_release);
  }

  Index collect_ball(const Entry& centre) {
    double point[max_dimensions];
    tree_.copy_point(centre.position, point);
    Index count = 0;
    const double bound = centre.squared;
    tree_.search<D>(point, bound, [&](Index begin, Index end, const double* squared) {
      if (count + Tree::leaf_size > static_cast<Index>(positions_.size())) {
        positions_.resize(2 * count + Tree::leaf_size);
        squared_.resize(positions_.size());
      }
      Index filled = count;
      for (Index at = begin; at < end; ++at) {
        const double distance = squared[at - begin];
        positions_[filled] = static_cast<Row>(at);
        squared_[filled] = distance;
        filled += distance < bound;
      }
      count = filled;
    });
    return count;
  }

  const Tree& tree_;
  State* states_;
  std::vector<Entry> path_;
  std::vector<Row> positions_;
  std::vector<double> squared_;
};

template <class Visit>
void for_each_distance(const Tree& tree, const double* point, Visit visit) {
  const double everywhere = std::numeric_limits<double>::infinity();
  tree.search<0>(point, everywhere, [&](Index begin, Index end, const double* squared) {
    for (Index at = begin; at < end; ++at) visit(static_cast<Row>(at), squared[at - begin]);
  });
}

}  // namespace

Index maxmin_order(const Tree& tree, const double* centre, VectorOut<Row> order, const Team& team) {
  const Index n = tree.size();
  const double infinity = std::numeric_limits<double>::infinity();

  Entry first{-infinity, std::numeric_limits<Row>::max(), 0};
  for_each_distance(tree, centre, [&](Row position, double squared) {
    const Entry candidate{-squared, tree.rows()[position], position};
    if (outranks(candidate, first)) first = candidate;
  });
  const std::unique_ptr<State[]> states(new State[n]);
  double point[max_dimensions];
  tree.copy_point(first.position, point);
  for_each_distance(tree, point, [&](Row position, double squared) {
    states[position].store(squared, std::memory_order_relaxed);
  });
  states[first.position] = -infinity;

  // Consecutive blocks lie far apart, so that threads seldom climb to the same points.
  const Index block = 1024, shares = team.threads, share = (n / block) / shares + 1;
  parallel_for(team, shares * share, n > 2 * block ? 1 : shares * share, [&](Index from, Index to) {
    with_dimensions(tree.dimensions(), [&](auto D) {
      Climber<D> climber(tree, states.get());
      for (Index task = from; task < to; ++task) {
        const Index begin = (task % shares * share + task / shares) * block;
        for (Index at = begin; at < std::min(begin + block, n); ++at) {
          climber.settle(static_cast<Row>(at));
        }
      }
    });
  });

  const std::unique_ptr<Entry[]> entries(new Entry[n]);
  Index distinct = 0;
  for (Row at = 0; at < n; ++at) {
    entries[at] = {-states[at].load(std::memory_order_relaxed), tree.rows()[at], at};
    distinct += entries[at].squared > 0;
  }
  parallel_sort(team, entries.get(), n, outranks);
  for (Index rank = 0; rank < n; ++rank) order[rank] = entries[rank].position;
  return distinct;
}

}  // namespace geowhiten
