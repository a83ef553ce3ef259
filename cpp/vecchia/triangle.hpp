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

// result += M x, for the symmetric M with a zero diagonal whose entry (i, k < i) is `row(i)(k)`.
template <class RowOf>
EIGEN_ALWAYS_INLINE void add_symmetric_product(RowOf row, const Lane* x, Index size, Lane* result) {
  for (Index i = size % 2; i < size; i += 2) {
    const auto first = row(i), second = row(i + 1);
    const Lane first_x = x[i], second_x = x[i + 1], between = second(i);
    Lane first_sum = madd(between, second_x, result[i]);
    Lane second_sum = madd(between, first_x, result[i + 1]);
    for (Index k = 0; k < i; ++k) {
      const Lane upper = pinned(first(k)), lower = pinned(second(k));
      first_sum = madd(upper, x[k], first_sum);
      second_sum = madd(lower, x[k], second_sum);
      result[k] = madd(upper, first_x, madd(lower, second_x, result[k]));
    }
    result[i] = first_sum;
    result[i + 1] = second_sum;
  }
}

// result = (M + diagonal I) x, for the packed symmetric M of `size` rows.
void multiply_symmetric(const Lane* lower, Lane diagonal, const Lane* x, Index size, Lane* result);

}  // namespace geowhiten
