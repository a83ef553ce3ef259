// Statistics over pairs of sites: the variogram and Moran's I.
#pragma once

#include "support/parallel.hpp"

namespace geowhiten {

// Keeps the pairs that lie within an angle of a direction, which may differ from site to site.
struct Sector {
  // (n, 2 d), or no rows to keep every pair: a unit vector along the direction, then one across it
  MatrixIn<double> axes;
  double tangent;  // of the half angle
};

// Bins the pairs of rows that fall in the same one of `groups` equal runs of rows. A bin holds the
// distances in (lower, upper], and the first holds 0 as well if its lower edge is 0.
//   sites (n, d); values (n); edges (bins + 1), ascending
// Returns (bins, 4): the count, and the sums of the distance, the squared difference and the
// product.
Dense<double> variogram_sums(Sites sites, VectorIn<double> values, VectorIn<double> edges,
                             Index groups, const Sector& sector, const Team& team);

struct MoranSums {
  double products;  // of the values at both ends of each link
  double mutual;    // the number of links whose reverse is a link too
  double degrees;   // the sum over rows of (links out + links in)^2
};

// Links each row to the first m - 1 of its m neighbours that are not the row itself.
//   the graph has a slot for each of the n rows, and no padding; values (n)
MoranSums moran_sums(const Graph& graph, VectorIn<double> values, const Team& team);

}  // namespace geowhiten
