// A covariance function, in the form that the vector loops take.
#pragma once

#include <string>
#include <vector>

#include "support/lanes.hpp"
#include "support/parallel.hpp"

namespace geowhiten {

struct Component;

// Evaluates a component at `count` squared distances; `count` is a multiple of `formula_step`.
// Writes the covariance and, unless `stretch` is null, its derivative by the log length scale.
// `value` may be `squared` itself.
using Formula = void (*)(const Component& component, const Lane* squared, Index count, Lane* value,
                         Lane* stretch);
constexpr Index formula_step = 4;

inline Index round_up(Index count, Index step) { return (count + step - 1) / step * step; }

struct Component {
  Formula formula;
  double variance, length;
  const double* table;  // from `tabulate`; read by the formula "table" alone
};

// A pivot this small beside the variance is rounding error, whatever its sign.
constexpr double negligible_pivot = 1e-14;

struct Kernel {
  Dense<double> metric;               // (d, d): the distance between x and y is |metric (x - y)|
  std::vector<Component> components;  // one or two
  double nugget;

  double variance() const {
    double total = 0;
    for (const Component& component : components) total += component.variance;
    return total;
  }

  // Turns squared distances into covariances in place, which keeps a batch within the first-level
  // cache. A sum needs a `spare` array of the same length.
  void evaluate(Lane* values, Index count, Lane* spare) const;

  // Applies `matrix` (d, d) to the d lanes of `point`.
  template <class Matrix>
  static void transform(const Matrix& matrix, const Lane* point, Lane* result) {
    for (Index axis = 0; axis < matrix.rows(); ++axis) {
      Lane total = 0.0;
      for (Index i = 0; i < matrix.cols(); ++i) {
        // With many coordinates, nearly all of a metric is zero.
        if (matrix.cols() <= 3 || matrix(axis, i) != 0)
          total = madd(matrix(axis, i), point[i], total);
      }
      result[axis] = total;
    }
  }
};

// The covariance, without the nugget, between each of `a` (p, d) and each of `b` (q, d), written
// into `out` (p, q).
void covariance_matrix(Sites a, Sites b, const Kernel& kernel, MatrixOut<double> out,
                       const Team& team);

}  // namespace geowhiten
