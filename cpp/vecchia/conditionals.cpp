#include "vecchia/conditionals.hpp"

namespace geowhiten {

std::optional<Row> solve_conditionals(const Problem& problem, MatrixOut<double> weights,
                                      VectorOut<double> variance, const Team& team) {
  // A new target on a source without noise has no variance left, yet whitening divides by it.
  constexpr double variance_floor = 1e-14;
  const Kernel& kernel = problem.kernel;
  const double total = kernel.variance() + kernel.nugget;
  FirstFailure failure;
  parallel_for(team, weights.rows(), problem.block(), [&](Index begin, Index end) {
    Batch batch(problem);
    std::vector<Lane> spare(kernel.components.size() > 1 ? batch.pairs : 0);
    for (Index slot = begin; slot < end; slot += lane_count) {
      batch.load(slot, end, batch.matrix.lower.data());
      kernel.evaluate(batch.matrix.lower.data(), batch.pairs, spare.data());
      batch.solve(failure);
      for (Index lane = 0; lane < batch.used; ++lane) {
        for (Index i = 0; i < batch.m; ++i) weights(slot + lane, i) = batch.weights[i][lane];
        variance[slot + lane] =
            std::max(batch.conditional_variance()[lane] / total, variance_floor);
      }
    }
  });
  return failure.row();
}

}  // namespace geowhiten
