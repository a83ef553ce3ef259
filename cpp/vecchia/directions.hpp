// The covariance matrix's derivative by a change of the metric, applied without being stored.
#pragma once

#include "vecchia/batch.hpp"

namespace geowhiten {

// A change x' C x of the squared distance, as a sum of products (u . x)(v . x). Turning an ellipse
// or stretching an axis needs one such product, however many coordinates there are.
class MetricChange {
 public:
  // `change` (d, d) is C, and symmetric.
  explicit MetricChange(MatrixIn<double> change);

  // result = dK x for the batch's bordered matrices. `slopes` (pairs) holds the covariances'
  // derivatives by the squared distance; `spare` has room for 2 (m + 1).
  void multiply(const Batch& batch, const Lane* slopes, const Lane* x, Lane* spare,
                Lane* result) const;

 private:
  std::vector<std::pair<Eigen::VectorXd, Eigen::VectorXd>> products_;
};

}  // namespace geowhiten
