// The operator at work on many columns at once.
#pragma once

#include "support/parallel.hpp"

namespace geowhiten {

struct Operator {
  Graph graph;
  MatrixIn<double> weights;   // (t, m)
  VectorIn<double> variance;  // (t)
};

// In both directions `values` and `out` are (t, k), `sources` is (n, k), and `out` overlaps neither
// input. Each function returns whether all of its output is finite.

// out = (values - weights . sources) / sqrt(variance)
bool whiten(const Operator& op, MatrixIn<double> values, MatrixIn<double> sources,
            MatrixOut<double> out, const Team& team);

// out = sqrt(variance) * values + weights . sources
bool recorrelate(const Operator& op, MatrixIn<double> values, MatrixIn<double> sources,
                 MatrixOut<double> out, const Team& team);

// `recorrelate` with `out` as its own sources, one slot after another in the given `order` (t).
bool recorrelate_in_order(const Operator& op, VectorIn<Row> order, MatrixIn<double> values,
                          MatrixOut<double> out, const Team& team);

// The same result, in an order that it finds as it goes: one that stays in the cache and that
// threads can share. Finding it is too slow to pay for a few columns on one thread.
bool recorrelate_nearby(const Operator& op, MatrixIn<double> values, MatrixOut<double> out,
                        const Team& team);

}  // namespace geowhiten
