// A continuous kriging surface: overlapping boxes, each with neighbours of its own, blended.
#pragma once

#include "prediction/patch.hpp"

namespace geowhiten {

// Kriges the columns at the targets, from `size` neighbours for each box; at least 4.
// On a `globe` the first three axes are those of a sphere around the origin.
// The boxes depend on the sites alone, and a target's result on nothing but itself. Returns false
// if some box's matrix is not positive definite.
bool krige_surface(const Training& training, Index size, bool globe, Results results,
                   const Team& team);

}  // namespace geowhiten
