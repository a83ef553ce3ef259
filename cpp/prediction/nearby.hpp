// Means over each target's nearest sites that vary continuously with the target.
#pragma once

#include "search/tree.hpp"

namespace geowhiten {

// In the mean over c sites, one at distance d has the weight (1 - d^2 / D^2)^2, where D is the
// distance to site c + 1. Sites that all tie count equally, as they do if there are at most c.
//   targets (t, d); values (n, k), finite, by row of the tree's sites; counts (q), each at least 1
//   written here: means (t, q k); distance (t), to the nearest site
// With `skip_own` the targets are the tree's sites, at least two, and each leaves itself out.
void nearby_means(const Tree& tree, Sites targets, MatrixIn<double> values, VectorIn<Row> counts,
                  bool skip_own, MatrixOut<double> means, VectorOut<double> distance,
                  const Team& team);

}  // namespace geowhiten
