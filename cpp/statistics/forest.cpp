// Checks a forest's arrays and lays them out for forest_scores.cpp.
#include "statistics/forest.hpp"

#include <limits>
#include <stdexcept>

namespace geowhiten {

namespace {

void require(bool holds, const char* problem) {
  if (!holds) throw std::invalid_argument(std::string("The trees are damaged: ") + problem);
}

bool all_below(VectorIn<Row> indices, Index end) {
  return (indices.array() >= 0 && indices.array().cast<Index>() < end).all();
}

}  // namespace

Forest::Forest(const ForestArrays& arrays)
    : baseline_(arrays.baseline.begin(), arrays.baseline.end()),
      outputs_(arrays.outputs.begin(), arrays.outputs.end()) {
  const Index splits = arrays.features.size(), leaves = arrays.leaf_values.size();
  require(splits + leaves + arrays.levels.size() + 2 * arrays.categorical.size() <
              std::numeric_limits<Row>::max(),
          "they are too large.");
  require(all_below(arrays.features, arrays.categorical.size()), "a feature is out of range.");
  require(all_below(arrays.outputs, output_count()), "an output is out of range.");
  require(!arrays.thresholds.hasNaN(), "a threshold is not a number.");
  require(all_below(arrays.level_counts, arrays.levels.size() + 1) &&
              arrays.level_counts.cast<Index>().sum() == arrays.levels.size(),
          "the levels do not match their counts.");
  std::vector<Index> level_starts{0};
  for (const Row count : arrays.level_counts) level_starts.push_back(level_starts.back() + count);
  find_bins(arrays, level_starts);

  std::vector<bool> reached(leaves + splits);
  std::vector<Row> links;  // of the nodes, those laid out and those in waiting
  for (const Row root : arrays.roots) {
    starts_.push_back(static_cast<Row>(links.size()));
    links.push_back(root);
    while (nodes_.size() < links.size()) {
      const Row node = static_cast<Row>(nodes_.size()), link = links[node];
      require(link >= -leaves && link < splits, "a link is out of range.");
      require(!reached[leaves + link], "two links lead to one node.");
      reached[leaves + link] = true;
      values_.push_back(link < 0 ? arrays.leaf_values[~link] : 0);
      if (link < 0) {
        nodes_.push_back({0, std::numeric_limits<Row>::max(), -1, node});
        continue;
      }
      nodes_.push_back(
          split_node(arrays, link, level_starts[link], static_cast<Row>(links.size())));
      links.push_back(arrays.left[link]);
      links.push_back(arrays.right[link]);
    }
    largest_tree_ = std::max<Index>(largest_tree_, nodes_.size() - starts_.back());
  }
  require(nodes_.size() == reached.size(), "a node belongs to no tree.");
  starts_.push_back(static_cast<Row>(nodes_.size()));
}

void Forest::find_bins(const ForestArrays& arrays, const std::vector<Index>& level_starts) {
  for (const bool categorical : arrays.categorical) columns_.push_back({categorical, {}, 0});
  for (Index split = 0; split < arrays.features.size(); ++split) {
    auto& [categorical, cuts, first_bin] = columns_[arrays.features[split]];
    if (categorical) {
      cuts.insert(cuts.end(), arrays.levels.data() + level_starts[split],
                  arrays.levels.data() + level_starts[split + 1]);
    } else {
      cuts.push_back(arrays.thresholds[split]);
    }
  }
  for (Column& column : columns_) {
    std::sort(column.cuts.begin(), column.cuts.end());
    column.cuts.erase(std::unique(column.cuts.begin(), column.cuts.end()), column.cuts.end());
    column.cuts.shrink_to_fit();
    column.first_bin = static_cast<Row>(bin_count_);
    bin_count_ = column.last_bin() + 1;
  }
}

Forest::Node Forest::split_node(const ForestArrays& arrays, Row split, Index level_start,
                                Row child) {
  const Row feature = arrays.features[split];
  const Column& column = columns_[feature];
  const bool missing_left = arrays.missing_left[split];
  if (!column.categorical) {
    return {2 * feature + !missing_left, column.bin(arrays.thresholds[split]), -1, child};
  }
  std::vector<Row>& set = sets_.emplace_back();
  if (missing_left) set.push_back(column.first_bin);
  for (const Row level : arrays.levels.segment(level_start, arrays.level_counts[split])) {
    set.push_back(column.bin(level));
  }
  std::sort(set.begin(), set.end());
  return {2 * feature, 0, static_cast<Row>(sets_.size() - 1), child};
}

}  // namespace geowhiten
