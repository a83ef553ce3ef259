// A few rows walk down the trees. Many rows are sifted through them as sets of bits, so that a
// split costs a few instructions for hundreds of rows, however deep the tree.
#include <cmath>

#include "statistics/forest.hpp"
#include "support/lanes.hpp"

namespace geowhiten {

namespace {

constexpr Index set_words = 8, set_bytes = 8 * set_words, set_rows = 8 * set_bytes;
constexpr Index most_sifted_nodes = 256;  // a node's number within its tree must fit a byte
constexpr Index fewest_sifted_rows = 24;  // where both ways cost alike, on trees of 31 leaves
constexpr Index walking_trees = 8;        // in lockstep, to hide the wait for each node

// How many of the ascending items are below `value`, with no branch that depends on them.
template <class T>
Row count_below(const std::vector<T>& items, T value) {
  if (items.empty()) return 0;
  std::size_t first = 0;
  for (std::size_t count = items.size(); count > 1; count -= count / 2) {
    first += (items[first + count / 2 - 1] < value) * (count / 2);
  }
  return static_cast<Row>(first + (items[first] < value));
}

template <class T>
bool holds_at(const std::vector<T>& items, std::size_t place, T value) {
  return place < items.size() && items[place] == value;
}

}  // namespace

// Row r is bit r / 64 of byte r % 64, so one shift gives a byte for each of 64 consecutive rows.
struct alignas(set_bytes) Forest::RowSet {
  std::uint64_t words[set_words];

  std::uint8_t* bytes() { return reinterpret_cast<std::uint8_t*>(words); }
  void insert(Index row) { bytes()[row % set_bytes] |= 1 << row / set_bytes; }

  template <class Word>
  EIGEN_ALWAYS_INLINE static RowSet of(Word word) {
    RowSet set;
    GEOWHITEN_UNROLL for (Index i = 0; i < set_words; ++i) set.words[i] = word(i);
    return set;
  }
  EIGEN_ALWAYS_INLINE RowSet operator|(const RowSet& other) const {
    return of([&](Index i) { return words[i] | other.words[i]; });
  }
  EIGEN_ALWAYS_INLINE RowSet operator-(const RowSet& other) const {
    return of([&](Index i) { return words[i] & ~other.words[i]; });
  }
};

Row Forest::Column::bin(double value) const {
  if (std::isnan(value)) return first_bin;
  if (categorical) value = std::trunc(value);
  const Row place = count_below(cuts, value);
  return categorical && !holds_at(cuts, place, value) ? last_bin() : first_bin + 1 + place;
}

void Forest::walk(const double* row, Row* readings, double* scores) const {
  for (Index feature = 0; feature < feature_count(); ++feature) {
    const Column& column = columns_[feature];
    const Row bin = column.bin(row[feature]);
    readings[2 * feature] = bin;
    readings[2 * feature + 1] = bin == column.first_bin ? column.last_bin() : bin;
  }
  std::copy(baseline_.begin(), baseline_.end(), scores);
  const Index trees = std::size(outputs_);
  for (Index first = 0; first < trees; first += walking_trees) {
    Row at[walking_trees];
    for (Index i = 0; i < walking_trees; ++i) at[i] = starts_[std::min(first + i, trees - 1)];
    for (Row moved = 1; moved;) {
      moved = 0;
      GEOWHITEN_UNROLL for (Index i = 0; i < walking_trees; ++i) {
        const Node& node = nodes_[at[i]];
        const Row bin = readings[node.reading];
        bool right = bin > node.bound;
        if (node.set >= 0) {
          right = !holds_at(sets_[node.set], count_below(sets_[node.set], bin), bin);
        }
        moved |= node.child - at[i];
        at[i] = node.child + right;
      }
    }
    for (Index i = 0; i < std::min(walking_trees, trees - first); ++i) {
      scores[outputs_[first + i]] += values_[at[i]];
    }
  }
}

// Gives each bin its rows. A bin of numbers also gets those of the bins before it.
void Forest::fill_bins(MatrixIn<double> table, RowSet* bins) const {
  std::fill_n(bins, bin_count_, RowSet{});
  for (Index feature = 0; feature < feature_count(); ++feature) {
    const Column& column = columns_[feature];
    for (Index row = 0; row < table.rows(); ++row)
      bins[column.bin(table(row, feature))].insert(row);
    if (column.categorical) continue;
    for (Row bin = column.first_bin + 1; bin < column.last_bin(); ++bin) {
      bins[bin] = bins[bin] | bins[bin - 1];
    }
  }
}

EIGEN_ALWAYS_INLINE Forest::RowSet Forest::rows_going_left(const Node& node,
                                                           const RowSet* bins) const {
  if (node.set >= 0) {
    RowSet rows{};
    for (const Row bin : sets_[node.set]) rows = rows | bins[bin];
    return rows;
  }
  if (node.reading % 2 == 0) return bins[node.bound];
  return bins[node.bound] - bins[columns_[node.reading / 2].first_bin];
}

// Adds one tree's values for the first `count` rows to their `sums`.
void Forest::sift(Index tree, const RowSet* bins, Index count, double* sums) const {
  const Row start = starts_[tree], size = starts_[tree + 1] - start;
  RowSet held[most_sifted_nodes + 1];  // by each node; in the end, by the leaves alone
  held[0] = RowSet::of([](Index) { return ~std::uint64_t{}; });
  for (Row at = 0; at < size; ++at) {
    const Node& node = nodes_[start + at];
    const Row child = node.child - start;
    if (child == at) continue;
    const RowSet right = held[at] - rows_going_left(node, bins), left = held[at] - right;
    held[at] = {};
    held[child] = left;
    held[child + 1] = right;
  }

  // Each round finds one binary digit of every row's leaf, and merges the nodes in pairs.
  RowSet digits[8];
  int digit_count = 0;
  for (Row nodes = size; nodes > 1; nodes = (nodes + 1) / 2) {
    RowSet odd{};
    held[nodes] = {};
    for (Row at = 0; at < nodes; at += 2) {
      odd = odd | held[at + 1];
      held[at / 2] = held[at] | held[at + 1];
    }
    digits[digit_count++] = odd;
  }

  constexpr std::uint64_t lowest_bits = 0x0101010101010101;
  const double* values = values_.data() + start;
  for (Index bit = 0; bit * set_bytes < count; ++bit, sums += set_bytes) {
    RowSet leaves{};
    for (int digit = digit_count; digit--;) {
      leaves = RowSet::of([&](Index i) {
        return leaves.words[i] << 1 | (digits[digit].words[i] >> bit & lowest_bits);
      });
    }
    GEOWHITEN_UNROLL for (Index i = 0; i < set_bytes; ++i) sums[i] += values[leaves.bytes()[i]];
  }
}

void Forest::predict(MatrixIn<double> table, MatrixOut<double> scores, const Team& team) const {
  parallel_for(team, table.rows(), 4 * set_rows, [&](Index begin, Index end) {
    if (end - begin < fewest_sifted_rows || largest_tree_ > most_sifted_nodes) {
      std::vector<Row> readings(2 * feature_count() + 1);  // a leaf reads one, features or none
      for (Index row = begin; row < end; ++row) {
        walk(table.row(row).data(), readings.data(), scores.row(row).data());
      }
      return;
    }
    std::vector<RowSet> bins(bin_count_);
    Dense<double> sums(output_count(), set_rows);
    for (Index first = begin; first < end; first += set_rows) {
      const Index count = std::min(set_rows, end - first);
      fill_bins({table.row(first).data(), count, feature_count()}, bins.data());
      sums.colwise() = VectorIn<double>(baseline_.data(), output_count());
      for (std::size_t tree = 0; tree < outputs_.size(); ++tree) {
        sift(tree, bins.data(), count, sums.row(outputs_[tree]).data());
      }
      scores.middleRows(first, count) = sums.leftCols(count).transpose();
    }
  });
}

}  // namespace geowhiten
