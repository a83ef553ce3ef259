// Sums of decision trees.
#pragma once

#include <vector>

#include "support/parallel.hpp"

namespace geowhiten {

// A link is the number of a split, or the complement ~k of the number k of a leaf.
struct ForestArrays {
  VectorIn<double> baseline;            // (outputs)
  VectorIn<bool> categorical;           // (features)
  VectorIn<Row> roots, outputs;         // (trees): a link, and the output that the tree adds to
  VectorIn<Row> features, left, right;  // (splits)
  VectorIn<double> thresholds;          // (splits): a number up to this goes left
  VectorIn<bool> missing_left;          // (splits)
  VectorIn<Row> level_counts;           // (splits): how many of `levels` belong to each
  VectorIn<Row> levels;                 // the codes that go left, split after split
  VectorIn<double> leaf_values;         // (leaves)
};

class Forest {
 public:
  // Copies the arrays. Throws std::invalid_argument unless their links and indices make trees.
  explicit Forest(const ForestArrays& arrays);

  Index feature_count() const { return std::size(columns_); }
  Index output_count() const { return std::size(baseline_); }

  // Adds the trees in their order, so that a row's scores do not depend on the other rows.
  //   table (t, features), NaN where missing; scores (t, outputs), written here
  void predict(MatrixIn<double> table, MatrixOut<double> scores, const Team& team) const;

 private:
  // The values of a feature that no split tells apart share a bin. The first bin holds the missing
  // ones, then comes a bin for each cut, and the last holds the rest.
  struct Column {
    bool categorical;
    std::vector<double> cuts;  // every threshold or level in use, ascending
    Row first_bin;

    Row last_bin() const { return first_bin + static_cast<Row>(cuts.size()) + 1; }
    Row bin(double value) const;
  };

  struct Node {
    Row reading;  // twice the feature, plus 1 to move missing numbers to the last bin
    Row bound;    // the last bin that goes left
    Row set;      // for a categorical feature, which of `sets_` goes left instead; or else -1
    Row child;    // the left one, with the right one after it. A leaf is its own left child.
  };

  struct RowSet;

  void find_bins(const ForestArrays& arrays, const std::vector<Index>& level_starts);
  Node split_node(const ForestArrays& arrays, Row split, Index level_start, Row child);
  void walk(const double* row, Row* readings, double* scores) const;
  void fill_bins(MatrixIn<double> table, RowSet* bins) const;
  RowSet rows_going_left(const Node& node, const RowSet* bins) const;
  void sift(Index tree, const RowSet* bins, Index count, double* sums) const;

  std::vector<double> baseline_;
  std::vector<Column> columns_;
  std::vector<Node> nodes_;             // tree after tree, parents before their children
  std::vector<double> values_;          // of each node that is a leaf
  std::vector<std::vector<Row>> sets_;  // of bins, ascending
  std::vector<Row> starts_, outputs_;   // of each tree; `starts_` ends with the number of nodes
  Index bin_count_ = 0, largest_tree_ = 0;
};

}  // namespace geowhiten
