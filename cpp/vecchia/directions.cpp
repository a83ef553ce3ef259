#include "vecchia/directions.hpp"

#include <Eigen/Eigenvalues>

namespace geowhiten {
namespace {

// Changes are found by central differences, whose error is near 1e-11.
constexpr double negligible_share = 1e-9;

void project(const Batch& batch, const Eigen::VectorXd& direction, Lane* result) {
  const Index size = batch.m + 1, d = batch.d;
  const Lane* points = batch.points.data();
  std::fill_n(result, size, 0.0);
  for (Index axis = 0; axis < d; ++axis) {
    const double factor = direction[axis];
    for (Index i = 0; factor != 0 && i < size; ++i)
      result[i] = madd(factor, points[i * d + axis], result[i]);
  }
}

}  // namespace

MetricChange::MetricChange(MatrixIn<double> change) {
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(change);
  const Eigen::VectorXd& values = solver.eigenvalues();  // ascending
  const double negligible = negligible_share * values.cwiseAbs().maxCoeff();
  const auto root = [&](Index i, double value) -> Eigen::VectorXd {
    return solver.eigenvectors().col(i) * (value > negligible ? std::sqrt(value) : 0);
  };
  // A growing direction a and a shrinking one b pair up, since a^2 - b^2 = (a + b)(a - b).
  for (Index low = 0, high = values.size() - 1; high >= 0; ++low, --high) {
    if (values[high] <= negligible && -values[low] <= negligible) break;
    const Eigen::VectorXd a = root(high, values[high]), b = root(low, -values[low]);
    products_.emplace_back(a + b, a - b);
  }
}

void MetricChange::multiply(const Batch& batch, const Lane* slopes, const Lane* x, Lane* spare,
                            Lane* result) const {
  const Index size = batch.m + 1;
  Lane *const u = spare, *const v = spare + size;
  std::fill_n(result, size, 0.0);
  for (const auto& [first, second] : products_) {
    project(batch, first, u);
    project(batch, second, v);
    const auto row = [=](Index i) {
      return [slope = slopes + row_start(i), u, v, own_u = u[i], own_v = v[i]](Index k) {
        return (own_u - u[k]) * (own_v - v[k]) * slope[k];
      };
    };
    add_symmetric_product(row, x, size, result);
  }
}

}  // namespace geowhiten
