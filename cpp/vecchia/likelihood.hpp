// The sums behind the likelihood, its gradient and its Fisher information, from one pass.
#pragma once

#include "vecchia/batch.hpp"

namespace geowhiten {

// A parameter by which the covariance is differentiated.
struct Parameter {
  enum class Kind {
    variance,  // the logarithm of a component's variance
    length,    // the logarithm of a component's length scale
    shape,     // `change` is the derivative of a component's table
    nugget,    // `change` is empty, or (1, n): the share of the nugget that each source has
    metric,    // a squared distance changes by x' change x, for the stretched offset x
  };
  Kind kind;
  std::size_t component;
  MatrixIn<double> change;
};

// With e the errors of predicting a site's p columns from its neighbours, and v their variance:
struct Sums {
  Dense<double> log_variance;  // (1, 1 + k): the sum of log v, then its derivatives
  Dense<double> products;      // ((1 + k) p, p): the sum of e e' / v, then its derivatives
  Dense<double> information;   // (k, k)
  std::optional<Row> failure;  // the first row that is not positive definite
};

// Sums over the slots of the problem's graph, each multiplied by its `importance` (empty for 1).
//   columns (n, p); the problem has no new targets
Sums likelihood_sums(const Problem& problem, MatrixIn<double> columns, VectorIn<double> importance,
                     const std::vector<Parameter>& parameters, const Team& team);

}  // namespace geowhiten
