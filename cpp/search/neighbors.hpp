// The conditioning sets of training sites and of new ones.
#pragma once

#include "search/tree.hpp"

namespace geowhiten {

// Orders the sites and finds each one's nearest earlier sites, as a Graph.
//   sites (n, d); centre (d), which picks the first site
//   written here: rows (n) and neighbors (n, m); order (n), the slots in maxmin order
void order_and_link(Sites sites, const double* centre, VectorOut<Row> rows, VectorOut<Row> order,
                    MatrixOut<Row> neighbors, const Team& team);

// The nearest earlier sites of some rows, where the order is that of the rows themselves.
//   sites (n, d); wanted (w), rows of `sites`; written here: neighbors (w, m)
void link_earlier(Sites sites, VectorIn<Row> wanted, MatrixOut<Row> neighbors, const Team& team);

// Finds the nearest sites of the tree for each target, as a Graph.
//   targets (t, d); written here: rows (t) and neighbors (t, m)
// With `planes` (t, 2) instead of no rows, each target's neighbours are balanced over the four
// quadrants of those two axes. At a gap or an edge, the very nearest all lie on one side.
void link_targets(const Tree& tree, Sites targets, MatrixIn<Row> planes, VectorOut<Row> rows,
                  MatrixOut<Row> neighbors, const Team& team);

}  // namespace geowhiten
