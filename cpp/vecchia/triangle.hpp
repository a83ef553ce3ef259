// Small symmetric systems, one in each lane, packed as their strict lower triangle.
#pragma once

#include <vector>

#include "support/lanes.hpp"

namespace geowhiten {

// Where row i starts, which is also the number of entries in the rows before it.
constexpr Index row_start(Index i) { return i * (i - 1) / 2; }

// The factorisation L D L' with a unit diagonal in L. It takes no square roots, whose latency
// would hold up each pivot.
class Triangle {
 public:
  // `capacity` is at least row_start(size).
  Triangle(Index size, Index capacity)
      : lower(capacity), pivots(size), inverse_pivots(size), size_(size), scaled_(block * size) {}

  std::vector<Lane> lower;   // the matrix before `factor`, and L after it
  std::vector<Lane> pivots;  // the diagonal before `factor`, and D after it
  std::vector<Lane> inverse_pivots;

  void factor();

  // Solve L x = b and L' x = b in place, on the first `count` rows.
  void solve_lower(Lane* x, Index count) const;
  void solve_upper(Lane* x, Index count) const;

 private:
  static constexpr int block = 4;

  template <int Rows>
  void factor_rows(Index first);
  template <int Rows, int Columns>
  void factor_tile(Index first, Index column);

  Index size_;
  std::vector<Lane> scaled_;  // -L D for the rows being factored, column by column
};

// result = (M + diagonal I) x, for the packed symmetric M of `size` rows.
void multiply_symmetric(const Lane* lower, Lane diagonal, const Lane* x, Index size, Lane* result);

}  // namespace geowhiten
