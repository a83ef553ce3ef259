// The correlation families, by name.
#pragma once

#include "covariance/kernel.hpp"

namespace geowhiten {

// A closed form, or "table". Throws std::invalid_argument for any other name.
Formula find_formula(const std::string& name);

// Writes the table of a family with a shape parameter into `coefficients` (table::pieces,
// table::terms). Throws std::invalid_argument for an unknown name or a shape outside (1e-6, 1000].
void tabulate(const std::string& name, double shape, MatrixOut<double> coefficients);

}  // namespace geowhiten
