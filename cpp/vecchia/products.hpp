// Combinations of the columns over each site's members, and the sums of their outer products.
#pragma once

#include "vecchia/batch.hpp"

namespace geowhiten {

// Here the lanes run along a row of the columns, so nothing is gathered. The combinations of a
// whole block of slots are kept, and one matrix product sums them.
class ColumnProducts {
 public:
  // `columns` (n, p) is combined in q ways, at each of up to `slots` sites.
  ColumnProducts(MatrixIn<double> columns, Index q, Index slots);

  // Combination j of a site is f_j = factors.row(j) . columns(members), with `factors` (q, m + 1).
  void add(const Batch& batch, const Lane* factors, Lane scale);

  // Writes `totals` (q p, p): for each j, the sum over the sites of scale f_j f_0'.
  void write(double* totals);

 private:
  template <int Q, int N>
  void combine(const double* factors, Index first_column, double* out) const;

  const MatrixIn<double> columns_;
  const Index p_, padded_, q_;
  const Index first_in_tail_;        // a padded row from here on would end beyond the columns
  std::vector<double> tail_;         // a copy of those rows, with room after it
  std::vector<const double*> rows_;  // of one site's members
  Dense<double> combinations_;       // (slots, q padded)
  Dense<double> scaled_;             // (slots, padded): scale f_0
  Index count_ = 0;
};

}  // namespace geowhiten
