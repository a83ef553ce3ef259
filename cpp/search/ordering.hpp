// Exact maxmin ordering.
#pragma once

#include "search/tree.hpp"

namespace geowhiten {

// Writes the tree's positions into `order` (n) so that each is the farthest from those before it.
// The first is the point nearest to `centre` (d), and ties go to the lower row.
// Returns the number of distinct sites; their other copies follow them, in row order.
Index maxmin_order(const Tree& tree, const double* centre, VectorOut<Row> order, const Team& team);

}  // namespace geowhiten
