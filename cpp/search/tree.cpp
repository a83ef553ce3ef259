#include "search/tree.hpp"

#include <nanoflann.hpp>
#include <numeric>

namespace geowhiten {
namespace {

// The interface through which nanoflann reads the sites.
template <int D>
struct Cloud {
  Sites sites;

  std::size_t kdtree_get_point_count() const { return sites.rows(); }
  double kdtree_get_pt(std::size_t row, std::size_t axis) const {
    return sites.data()[row * (D ? D : sites.cols()) + axis];
  }
  template <class Box>
  bool kdtree_get_bbox(Box&) const {
    return false;
  }
};

template <int D>
using Partition =
    nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<double, Cloud<D>>, Cloud<D>,
                                        D ? D : -1>;

}  // namespace

Tree::Tree(Sites sites, const Team& team) : dimensions_(sites.cols()) {
  const auto flatten = [&](auto& self, const auto* source) -> void {
    const std::size_t node = nodes_.size();
    if (!source->child1) {
      const auto& range = source->node_type.lr;
      nodes_.push_back({static_cast<Row>(range.left), static_cast<Row>(range.right), 0});
      return;
    }
    nodes_.emplace_back();
    self(self, source->child1);
    const Row second = static_cast<Row>(nodes_.size());
    self(self, source->child2);
    nodes_[node] = {nodes_[node + 1].begin, nodes_[second].end, second};
  };
  with_dimensions(dimensions_, [&](auto D) {
    // nanoflann starts threads of its own, which a small tree does not repay.
    const unsigned threads = sites.rows() < 20'000 ? 1 : team.threads;
    const Cloud<D> cloud{sites};
    const Partition<D> partition(
        static_cast<int>(dimensions_), cloud,
        {leaf_size, nanoflann::KDTreeSingleIndexAdaptorFlags::None, threads});
    rows_.assign(partition.vAcc_.begin(), partition.vAcc_.end());
    flatten(flatten, partition.root_node_);
  });
  axes_.resize(dimensions_ * stride());
  parallel_for(team, size(), 8192, [&](Index begin, Index end) {
    for (Index at = begin; at < end; ++at) {
      for (Index axis = 0; axis < dimensions_; ++axis) {
        axes_[axis * stride() + at] = sites(rows_[at], axis);
      }
    }
  });
  fit_boxes();
}

Tree Tree::subset(const std::vector<char>& keep) const {
  std::vector<Row> kept_before(size() + 1), kept(size());
  Row count = 0;
  for (Index at = 0; at < size(); ++at) {
    kept[count] = static_cast<Row>(at);
    count += keep[at];
    kept_before[at + 1] = count;
  }

  Tree result;
  result.dimensions_ = dimensions_;
  result.rows_.resize(count);
  result.axes_.resize(dimensions_ * result.stride());
  for (Index at = 0; at < count; ++at) result.rows_[at] = rows_[kept[at]];
  for (Index axis = 0; axis < dimensions_; ++axis) {
    double* target = result.axes_.data() + axis * result.stride();
    for (Index at = 0; at < count; ++at) target[at] = coordinates(axis)[kept[at]];
  }

  const auto prune = [&](auto& self, Index node) -> void {
    const auto [first, last, second] = nodes_[node];
    const Row begin = kept_before[first], end = kept_before[last];
    if (end - begin <= leaf_size) return result.nodes_.push_back({begin, end, 0});
    const Row middle = kept_before[nodes_[second].begin];
    if (middle == begin) return self(self, second);
    if (middle == end) return self(self, node + 1);
    const std::size_t parent = result.nodes_.size();
    result.nodes_.push_back({begin, end, 0});
    self(self, node + 1);
    result.nodes_[parent].second = static_cast<Row>(result.nodes_.size());
    self(self, second);
  };
  prune(prune, 0);
  result.fit_boxes();
  return result;
}

Row Tree::locate(const double* point) const {
  Index node = 0;
  while (const Index second = nodes_[node].second) {
    node = squared_gap<0>(second, point) < squared_gap<0>(node + 1, point) ? second : node + 1;
  }
  return nodes_[node].begin;
}

void Tree::fit_boxes() {
  const Index d = dimensions_;
  boxes_.resize(2 * d * nodes_.size());
  const auto low = [&](Index node, Index axis) -> double& { return boxes_[2 * d * node + axis]; };
  const auto high = [&](Index node, Index axis) -> double& { return low(node, d + axis); };
  for (Index node = static_cast<Index>(nodes_.size()) - 1; node >= 0; --node) {
    const auto [begin, end, second] = nodes_[node];
    for (Index axis = 0; axis < d; ++axis) {
      if (second) {
        low(node, axis) = std::min(low(node + 1, axis), low(second, axis));
        high(node, axis) = std::max(high(node + 1, axis), high(second, axis));
      } else {
        const VectorIn<double> values(coordinates(axis) + begin, end - begin);
        low(node, axis) = values.minCoeff();
        high(node, axis) = values.maxCoeff();
      }
    }
  }
}

}  // namespace geowhiten
