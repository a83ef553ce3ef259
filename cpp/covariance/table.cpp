#include "covariance/table.hpp"

#include <Eigen/LU>
#include <cmath>

namespace geowhiten::table {
namespace {

constexpr double half_width = 0.5 / pieces_per_octave;

double chebyshev_node(int i) {
  return -std::cos(static_cast<double>(EIGEN_PI) * (i + 0.5) / terms);
}

}  // namespace

Nodes nodes() {
  return Nodes::NullaryExpr([](Index i) {
    return 1 + half_width * (2 * static_cast<double>(i / terms) + 1 + chebyshev_node(i % terms));
  });
}

void interpolate(const Samples& samples, MatrixOut<double> coefficients) {
  using Square = Eigen::Matrix<double, terms, terms>;
  using Values = Eigen::Matrix<double, terms, 1>;
  Square solver = Square::NullaryExpr([](Index i, Index power) {
                    return std::pow(chebyshev_node(static_cast<int>(i)), power);
                  }).inverse();
  for (int power = 0; power < terms; ++power) solver.row(power) /= std::pow(half_width, power);

  for (Index piece = 0; piece < pieces; ++piece) {
    const Eigen::Map<const Values> values(samples.data() + piece * terms);
    // Solve for the differences alone: they are small, and so are their rounding errors.
    const Values differences = values.array() - values[0];
    // Not straight into the caller's array, whose alignment would decide how Eigen rounds.
    const Values polynomial = solver.lazyProduct(differences);
    coefficients.row(piece) = polynomial.transpose();
    coefficients(piece, 0) += values[0];
    if (std::abs(values[0]) < 1e-40) coefficients.row(piece).setZero();
  }
  coefficients.row(0).setZero();
  coefficients(0, 0) = 1;
  coefficients.row(pieces - 1).setZero();
}

}  // namespace geowhiten::table
