// The weights and variances of the Vecchia operator.
#pragma once

#include "vecchia/batch.hpp"

namespace geowhiten {

// Row s of `weights` predicts the target of slot s from its neighbours, and `variance[s]` is the
// variance that is left, as a fraction of the kernel's variance plus nugget.
//   written here: weights (t, m), with 0 for a missing neighbour; variance (t)
// Returns the first row that is not positive definite, if any.
std::optional<Row> solve_conditionals(const Problem& problem, MatrixOut<double> weights,
                                      VectorOut<double> variance, const Team& team);

}  // namespace geowhiten
