#include "vecchia/triangle.hpp"

namespace geowhiten {

// The tile stays in registers while the columns to its left stream past.
template <int Rows, int Columns>
EIGEN_ALWAYS_INLINE void Triangle::factor_tile(Index first, Index column) {
  Lane* const scaled = scaled_.data();
  Lane* rows[Rows];
  const Lane* above[Columns];
  Lane tile[Rows][Columns];
  GEOWHITEN_UNROLL for (int r = 0; r < Rows; ++r) rows[r] =
      lower.data() + row_start(first + r) + column;
  GEOWHITEN_UNROLL for (int c = 0; c < Columns; ++c) {
    above[c] = lower.data() + row_start(column + c);
    GEOWHITEN_UNROLL for (int r = 0; r < Rows; ++r) tile[r][c] = rows[r][c];
  }
  for (Index k = 0; k < column; ++k) {
    GEOWHITEN_UNROLL for (int r = 0; r < Rows; ++r) {
      const Lane left = pinned(scaled[k * block + r]);
      GEOWHITEN_UNROLL for (int c = 0; c < Columns; ++c) tile[r][c] =
          madd(left, above[c][k], tile[r][c]);
    }
  }
  GEOWHITEN_UNROLL for (int c = 0; c < Columns; ++c) {
    const Lane inverse = inverse_pivots[column + c];
    GEOWHITEN_UNROLL for (int r = 0; r < Rows; ++r) {
      const Lane negated = 0.0 - tile[r][c];
      GEOWHITEN_UNROLL for (int later = 0; later < Columns; ++later) {
        if (later > c) tile[r][later] = madd(negated, above[later][column + c], tile[r][later]);
      }
      scaled[(column + c) * block + r] = negated;
      rows[r][c] = tile[r][c] * inverse;
    }
  }
}

template <int Rows>
void Triangle::factor_rows(Index first) {
  if (first % 2) factor_tile<Rows, 1>(first, 0);
  for (Index column = first % 2; column < first; column += 2) factor_tile<Rows, 2>(first, column);

  // The triangle on the diagonal.
  const Lane* const scaled = scaled_.data();
  Lane* rows[Rows];
  Lane corner[Rows][Rows];
  GEOWHITEN_UNROLL for (int r = 0; r < Rows; ++r) {
    rows[r] = lower.data() + row_start(first + r);
    GEOWHITEN_UNROLL for (int c = 0; c < Rows; ++c) corner[r][c] =
        c < r ? rows[r][first + c] : pivots[first + r];
  }
  for (Index k = 0; k < first; ++k) {
    GEOWHITEN_UNROLL for (int r = 0; r < Rows; ++r) {
      const Lane left = pinned(scaled[k * block + r]);
      GEOWHITEN_UNROLL for (int c = 0; c < Rows; ++c) {
        if (c <= r) corner[r][c] = madd(left, rows[c][k], corner[r][c]);
      }
    }
  }
  GEOWHITEN_UNROLL for (int c = 0; c < Rows; ++c) {
    const Lane inverse = 1.0 / corner[c][c];
    pivots[first + c] = corner[c][c];
    inverse_pivots[first + c] = inverse;
    GEOWHITEN_UNROLL for (int r = 0; r < Rows; ++r) {
      if (r <= c) continue;
      const Lane entry = corner[r][c] * inverse;
      rows[r][first + c] = entry;
      GEOWHITEN_UNROLL for (int later = 0; later < Rows; ++later) {
        if (later > c && later <= r)
          corner[r][later] = madd(entry, 0.0 - corner[later][c], corner[r][later]);
      }
    }
  }
}

void Triangle::factor() {
  const Index odd = size_ % block;
  if (odd == 1) factor_rows<1>(0);
  if (odd == 2) factor_rows<2>(0);
  if (odd == 3) factor_rows<3>(0);
  for (Index first = odd; first < size_; first += block) factor_rows<block>(first);
}

// The solves and the product take two rows at a time, which halves their loads and stores.

void Triangle::solve_lower(Lane* x, Index count) const {
  for (Index i = count % 2; i < count; i += 2) {
    const Lane *first = lower.data() + row_start(i), *second = first + i;
    Lane first_sum = 0.0, second_sum = 0.0;
    for (Index k = 0; k < i; ++k) {
      first_sum = madd(first[k], x[k], first_sum);
      second_sum = madd(second[k], x[k], second_sum);
    }
    x[i] = x[i] - first_sum;
    x[i + 1] = x[i + 1] - madd(second[i], x[i], second_sum);
  }
}

void Triangle::solve_upper(Lane* x, Index count) const {
  for (Index i = count - 2; i >= 0; i -= 2) {
    const Lane *first = lower.data() + row_start(i), *second = first + i;
    const Lane second_step = 0.0 - x[i + 1];
    x[i] = madd(second[i], second_step, x[i]);
    const Lane first_step = 0.0 - x[i];
    for (Index k = i - 1; k >= 0; --k) {
      x[k] = madd(first[k], first_step, madd(second[k], second_step, x[k]));
    }
  }
}

void multiply_symmetric(const Lane* lower, Lane diagonal, const Lane* x, Index size, Lane* result) {
  for (Index i = 0; i < size; ++i) result[i] = diagonal * x[i];
  const auto row = [lower](Index i) {
    return [entries = lower + row_start(i)](Index k) { return entries[k]; };
  };
  add_symmetric_product(row, x, size, result);
}

}  // namespace geowhiten
