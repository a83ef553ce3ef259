// Rows that share a site.
#pragma once

#include "support/arrays.hpp"

namespace geowhiten {

// For each row of `sites` (n, d), writes the lowest row at exactly the same place into `first` (n)
// and the number of lower rows there into `occurrence` (n).
void find_copies(Sites sites, VectorOut<Row> first, VectorOut<Row> occurrence);

}  // namespace geowhiten
