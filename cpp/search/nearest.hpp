// The k nearest points of a tree, for one query after another.
#pragma once

#include <limits>

#include "search/tree.hpp"

namespace geowhiten {

// Collects a ball whose radius is guessed from the previous query, and then sorts it. That is
// several times faster than keeping a heap, and the guess has no effect on the result.
template <int D>
class Nearest {
 public:
  Nearest(const Tree& tree, Index k)
      : tree_(tree),
        k_(k),
        crowded_(2 * k + 16),
        found_(crowded_ + Tree::leaf_size),
        sorted_(found_.size()) {}

  // Writes the rows of the region's k nearest points into `out`: nearest first, ties by lower row,
  // padded with `no_neighbor`. `density` is proportional to the number of points in the region.
  template <class Region>
  void find(const double* point, double density, const Region& region, Row* out) {
    const double guess = 1.25 * reach_ / density;
    for (const double bound : {guess, 2 * guess, unbounded}) {
      collect(point, std::min(bound, unbounded), region);
      if (count_ >= k_ || bound >= unbounded) break;
    }
    keep_nearest();
    if (count_ == k_) reach_ = found_[k_ - 1].squared * density;
    for (Index i = 0; i < k_; ++i) {
      out[i] = i < count_ ? tree_.rows()[found_[i].position] : no_neighbor;
    }
  }

  // The point that the last query wrote into `out[i]`.
  const Found& found(Index i) const { return found_[i]; }

 private:
  static constexpr double unbounded = std::numeric_limits<double>::max();
  static constexpr Index few = 256;  // an index below this fits the low bits of a sort key

  template <class Region>
  void collect(const double* point, double bound, const Region region) {
    count_ = 0;
    tree_.search<D>(
        point, bound,
        [&](Index begin, Index end, const double* squared) {
          const double limit = bound;
          Found* next = found_.data() + count_;
          for (Index at = begin; at < end; ++at) {
            const double distance = squared[at - begin];
            *next = {distance, at};
            next += (distance <= limit) & region.admits(at);
          }
          count_ = next - found_.data();
          if (count_ < crowded_) return;
          keep_nearest();
          bound = found_[k_ - 1].squared;
        },
        region);
  }

  // Sorts what was found and drops all but the first k.
  void keep_nearest() {
    const auto nearer = [&](const Found& a, const Found& b) {
      if (a.squared != b.squared) return a.squared < b.squared;
      return tree_.rows()[a.position] < tree_.rows()[b.position];
    };
    if (count_ > few) {
      std::sort(found_.begin(), found_.begin() + count_, nearer);
    } else {
      sort_roughly();
      for (Index i = 1; i < count_; ++i) {
        for (Index j = i; j > 0 && nearer(found_[j], found_[j - 1]); --j) {
          std::swap(found_[j], found_[j - 1]);
        }
      }
    }
    count_ = std::min(count_, k_);
  }

  // Sorts by the leading bits of the distance, by counting smaller keys: vectorised, no branches.
  void sort_roughly() {
    constexpr int group = 16;
    const int count = static_cast<int>(count_);
    for (int i = 0; i < count; ++i) {
      const auto leading = bits_as<std::int64_t>(found_[i].squared) >> 32;
      keys_[i] = static_cast<std::int32_t>((leading & -few) | i);
    }
    for (int begin = 0; begin < count; begin += group) {
      std::int32_t places[group] = {};
      for (int other = 0; other < count; ++other) {
        const std::int32_t key = keys_[other];
        for (int i = 0; i < group; ++i) places[i] += key < keys_[begin + i];
      }
      for (int i = 0; i < std::min(group, count - begin); ++i)
        sorted_[places[i]] = found_[begin + i];
    }
    found_.swap(sorted_);
  }

  const Tree& tree_;
  const Index k_, crowded_;
  std::vector<Found> found_, sorted_;
  std::int32_t keys_[few] = {};
  Index count_ = 0;
  double reach_ = unbounded;  // the last query's k-th squared distance, times its density
};

}  // namespace geowhiten
