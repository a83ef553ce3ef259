// Targets in compact groups, so that those which lie together can share a search or a factor.
#pragma once

#include "support/parallel.hpp"

namespace geowhiten {

using Point = Eigen::Array<double, Eigen::Dynamic, 1, Eigen::DontAlign, max_dimensions>;

struct Box {
  Point low, high;

  Point centre() const { return (low + high) / 2; }
  Index longest_axis() const {
    Index axis;
    (high - low).maxCoeff(&axis);
    return axis;
  }
};

// Some rows of the targets, at least one, and the box around them.
struct Group {
  Group(Sites targets, Row* rows, Index count);

  // Reorders the rows, of which there are at least two, and cuts the box across its longest side.
  std::pair<Group, Group> halves(Sites targets) const;

  Row* rows;
  Index count;
  Box box;
};

// Calls `body` in parallel on groups that hold each target once. The groups depend on the batch and
// on the number of threads, so a target's result must not depend on its group.
void for_each_group(Sites targets, const Team& team, const std::function<void(const Group&)>& body);

}  // namespace geowhiten
