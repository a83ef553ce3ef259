// Kriging of many targets from one set of neighbours, which is factored once.
#pragma once

#include "covariance/kernel.hpp"
#include "prediction/cholesky.hpp"
#include "search/tree.hpp"

namespace geowhiten {

// What a surface is kriged from. Sites and targets are already stretched by the kernel's metric.
struct Training {
  const Tree& tree;
  VectorIn<double> noise;    // (n), or empty: each site's variance beyond the kernel's nugget
  MatrixIn<double> columns;  // (n, k), with k at least 1
  Kernel kernel;
};

struct Results {
  Sites targets;               // (t, d)
  MatrixOut<double> kriged;    // (t, k)
  VectorOut<double> variance;  // (t), of a new observation; or empty, to leave it out
};

// Use: `prepare` for a set of neighbours, then `add` for any number of targets.
class Patch {
 public:
  Patch(const Training& training, Index size, Results results);

  // Takes `size` positions in the tree. Returns false if their matrix is not positive definite.
  bool prepare(const Row* positions);

  // Adds the results for these rows of the targets, each times its weight.
  void add(const Row* rows, const double* weights, Index count);

 private:
  void fill_matrix(double ridge);
  void solve_columns();
  template <int N>
  void add_lanes(const Row* rows, const double* weights, Index used);
  template <int N>
  void covariances(const Lanes<N>* point, Index count, Lanes<N>* out);

  const Training& training_;
  const Sites targets_;
  MatrixOut<double> kriged_;
  VectorOut<double> variance_;
  const Index size_, padded_, d_, k_;
  const Index first_solved_;  // the columns from this one on are solved once for all targets

  Cholesky matrix_;
  std::vector<Row> rows_;
  std::vector<double> sites_;  // (d, padded)
  Dense<double> solved_;       // (padded, k - first_solved): the matrix's inverse times the columns
  std::vector<Lane> work_, spare_;
};

}  // namespace geowhiten
