// A k-d tree for exact ball searches. nanoflann partitions the sites; the result is laid out flat,
// with tight boxes and an array per axis, so that a leaf is scanned a vector at a time.
#pragma once

#include <limits>
#include <vector>

#include "support/lanes.hpp"
#include "support/parallel.hpp"

namespace geowhiten {

// A region admits some points of a tree, and says which boxes may hold any. This one admits all.
struct Everywhere {
  bool touches(const double* /*low*/, const double* /*high*/) const { return true; }
  bool admits(Index /*position*/) const { return true; }
};

// A point of a tree, and its squared distance from a query.
struct Found {
  double squared;
  Index position;
};

class Tree {
 public:
  static constexpr Index leaf_size = 32;

  // `sites` has at least one row. Its coordinates are copied.
  Tree(Sites sites, const Team& team);

  // The tree of the points whose flag in `keep` (by position) is set; at least one must be.
  Tree subset(const std::vector<char>& keep) const;

  Index size() const { return static_cast<Index>(rows_.size()); }
  Index dimensions() const { return dimensions_; }

  // Points have positions in spatial order; this is the row that each had in `sites`.
  const std::vector<Row>& rows() const { return rows_; }

  void copy_point(Index position, double* point) const {
    for (Index axis = 0; axis < dimensions_; ++axis) point[axis] = coordinates(axis)[position];
  }

  // The low corner of the box around all points, and then the high one.
  const double* corners() const { return boxes_.data(); }

  // The first position of a leaf near `point`.
  Row locate(const double* point) const;

  // Calls `scan(begin, end, squared)` for each leaf that reaches within sqrt(bound) of `point`,
  // nearer side first. `squared[i]` is the squared distance to position begin + i. `scan` may
  // lower `bound`. D is the number of coordinates, or 0 to read it at run time.
  // Boxes that the `region` does not touch are passed over, provided that the bound is finite.
  template <int D, class Scan, class Region = Everywhere>
  void search(const double* point, const double& bound, Scan&& scan,
              const Region& region = {}) const {
    descend<D>(0, point, bound, scan, region);
  }

  // Lists the region's points within sqrt(bound) of `point` by position, or gives up and returns
  // false once there are more than `most`.
  template <int D, class Region = Everywhere>
  bool within(const double* point, double bound, Index most, std::vector<Found>& found,
              const Region& region = {}) const {
    found.clear();
    return collect<D>(0, point, bound, most, found, region);
  }

  // The values of one coordinate, by position.
  const double* coordinates(Index axis) const { return axes_.data() + axis * stride(); }

 private:
  struct Node {
    Row begin, end;
    Row second;  // the first child is the next node; 0 marks a leaf
  };

  Tree() = default;
  void fit_boxes();

  // A vector may be loaded at any position, so each axis is followed by padding.
  Index stride() const { return size() + lane_count; }

  // Rounds as the distance to a point does, so it never exceeds that of a point in the box.
  template <int D>
  EIGEN_ALWAYS_INLINE double squared_gap(Index node, const double* point) const {
    const Index d = D ? D : dimensions_;
    const double* box = boxes_.data() + 2 * d * node;
    double total = 0;
    for (Index axis = 0; axis < d; ++axis) {
      const double gap = std::min(std::max(point[axis], box[axis]), box[d + axis]) - point[axis];
      total += gap * gap;
    }
    return total;
  }

  template <class Region>
  bool touches(const Region& region, Index node) const {
    const double* low = boxes_.data() + 2 * dimensions_ * node;
    return region.touches(low, low + dimensions_);
  }

  template <int D, class Scan, class Region>
  void descend(Index node, const double* point, const double& bound, Scan& scan,
               const Region& region) const {
    const auto gap_to = [&](Index child) {
      if (!touches(region, child)) return std::numeric_limits<double>::infinity();
      return squared_gap<D>(child, point);
    };
    while (nodes_[node].second) {
      Index near = node + 1, far = nodes_[node].second;
      double near_gap = gap_to(near), far_gap = gap_to(far);
      if (far_gap < near_gap) {
        std::swap(near, far);
        std::swap(near_gap, far_gap);
      }
      if (near_gap > bound) return;
      node = near;
      if (far_gap > bound) continue;
      descend<D>(near, point, bound, scan, region);
      if (far_gap > bound) return;
      node = far;
    }
    scan_leaf<D>(node, point, scan);
  }

  template <int D, class Region>
  bool collect(Index node, const double* point, double bound, Index most, std::vector<Found>& found,
               const Region& region) const {
    if (squared_gap<D>(node, point) > bound || !touches(region, node)) return true;
    if (const Index second = nodes_[node].second) {
      return collect<D>(node + 1, point, bound, most, found, region) &&
             collect<D>(second, point, bound, most, found, region);
    }
    scan_leaf<D>(node, point, [&](Index begin, Index end, const double* squared) {
      Found near[leaf_size], *next = near;
      for (Index at = begin; at < end; ++at) {
        *next = {squared[at - begin], at};
        next += (squared[at - begin] <= bound) & region.admits(at);
      }
      found.insert(found.end(), near, next);
    });
    return static_cast<Index>(found.size()) <= most;
  }

  template <int D, class Scan>
  EIGEN_ALWAYS_INLINE void scan_leaf(Index node, const double* point, Scan&& scan) const {
    const Index begin = nodes_[node].begin, end = nodes_[node].end;
    double squared[leaf_size];
    for (Index at = begin; at < end; at += lane_count) {
      Lane total = 0.0;
      for (Index axis = 0; axis < (D ? D : dimensions_); ++axis) {
        const Lane offset = Lane::load(coordinates(axis) + at) - point[axis];
        total = total + offset * offset;
      }
      total.store(squared + (at - begin));
    }
    scan(begin, end, static_cast<const double*>(squared));
  }

  Index dimensions_ = 0;
  std::vector<Node> nodes_;    // parents before children
  std::vector<double> boxes_;  // for each node, the low corner and then the high one
  std::vector<Row> rows_;
  std::vector<double> axes_;
};

}  // namespace geowhiten
