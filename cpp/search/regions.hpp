// Regions to which a search of a tree can be confined.
#pragma once

#include "search/tree.hpp"

namespace geowhiten {

// One of the four quadrants around a point, in the plane of two axes.
class Quadrant {
 public:
  Quadrant(const Tree& tree, const double* point, const Row* plane, int which) {
    for (int i = 0; i < 2; ++i) {
      sides_[i] = {plane[i], tree.coordinates(plane[i]), point[plane[i]], (which >> i & 1) == 1};
    }
  }

  bool touches(const double* low, const double* high) const {
    const auto reaches = [&](const Side& side) {
      return side.holds((side.above ? high : low)[side.axis]);
    };
    return reaches(sides_[0]) && reaches(sides_[1]);
  }
  bool admits(Index at) const {
    const bool first = sides_[0].holds(sides_[0].values[at]);
    const bool second = sides_[1].holds(sides_[1].values[at]);
    return first & second;  // no branch
  }

 private:
  struct Side {
    Index axis;
    const double* values;
    double edge;
    bool above;

    bool holds(double value) const { return (value > edge) == above; }
  };
  Side sides_[2];
};

// The points within `reach[axis]` of a centre along every axis. D is as for a search.
template <int D>
struct Window {
  const Tree& tree;
  const double *centre, *reach;

  bool touches(const double* low, const double* high) const {
    return holds(
        [&](Index axis) { return std::min(std::max(centre[axis], low[axis]), high[axis]); });
  }
  bool admits(Index at) const {
    return holds([&](Index axis) { return tree.coordinates(axis)[at]; });
  }

 private:
  template <class Coordinate>
  bool holds(Coordinate coordinate) const {
    bool inside = true;
    for (Index axis = 0; axis < (D ? D : tree.dimensions()); ++axis) {
      inside &= std::abs(coordinate(axis) - centre[axis]) <= reach[axis];
    }
    return inside;
  }
};

}  // namespace geowhiten
