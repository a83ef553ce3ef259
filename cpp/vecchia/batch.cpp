#include "vecchia/batch.hpp"

namespace geowhiten {

Batch::Batch(const Problem& problem)
    : m(problem.graph.neighbors.cols()),
      d(problem.sources.cols()),
      pairs(round_up(row_start(m + 1), formula_step)),
      members((m + 1) * lane_count),
      present(m + 1, 1.0),
      points((m + 1) * d),
      matrix(m + 1, pairs),
      weights(m),
      problem_(problem) {}

void Batch::load(Index begin, Index end, Lane* squared) {
  const Graph& graph = problem_.graph;
  used = std::min(lane_count, end - begin);
  if (padded_) std::fill(present.begin(), present.end(), 1.0);
  Row lowest = 0;
  for (Index lane = 0; lane < lane_count; ++lane) {
    const Index slot = std::min(begin + lane, end - 1);
    const Row* neighbors = graph.neighbors.row(slot).data();
    for (Index i = 0; i < m; ++i) {
      members[i * lane_count + lane] = neighbors[i];
      lowest = std::min(lowest, neighbors[i]);
    }
    members[m * lane_count + lane] = graph.rows[slot];
  }
  padded_ = lowest < 0;
  for (Index i = 0; padded_ && i < m * lane_count; ++i) {
    if (members[i] != no_neighbor) continue;
    members[i] = 0;
    present[i / lane_count][i % lane_count] = 0;
  }
  with_dimensions(d, [&](auto D) { measure<D>(squared); });
}

template <int D>
void Batch::measure(Lane* squared) {
  const Index dimensions = D ? D : d;
  const double* sources = problem_.sources.data();
  const double* targets = problem_.new_targets ? problem_.new_targets->data() : sources;
  // All are gathered before any is used: a vector load stalls on the narrow stores just before it.
  Lane* const offsets = points.data();
  for (Index i = 0, last = m; i <= last; ++i) {
    for (Index lane = 0; lane < lane_count; ++lane) {
      const double* site =
          (i < last ? sources : targets) + members[i * lane_count + lane] * dimensions;
      for (Index axis = 0; axis < dimensions; ++axis)
        offsets[i * dimensions + axis][lane] = site[axis];
    }
  }
  // Subtract the site before stretching: projected coordinates near 5e6 lose digits when scaled.
  Lane point[D ? D : max_dimensions];
  const Eigen::Map<const Eigen::Matrix<double, D ? D : -1, D ? D : -1, Eigen::RowMajor>> metric(
      problem_.kernel.metric.data(), d, d);
  for (Index i = 0, last = m; i <= last; ++i) {
    for (Index axis = 0; axis < dimensions; ++axis) {
      point[axis] = offsets[i * dimensions + axis] - offsets[last * dimensions + axis];
    }
    Kernel::transform(metric, point, offsets + i * dimensions);
  }

  Lane* next = squared;
  for (Index i = 1, last = m; i <= last; ++i) {
    for (Index axis = 0; axis < dimensions; ++axis) point[axis] = offsets[i * dimensions + axis];
    // With many coordinates each sum is a long chain, so several run side by side.
    in_tiles<D ? 1 : 8>(i, [&](auto constant, Index k) {
      constexpr int width = decltype(constant)::value;
      const Lane* others = offsets + k * dimensions;
      Lane totals[width];
      GEOWHITEN_UNROLL for (int c = 0; c < width; ++c) {
        const Lane offset = point[0] - others[c * dimensions];
        totals[c] = offset * offset;
      }
      for (Index axis = 1; axis < dimensions; ++axis) {
        GEOWHITEN_UNROLL for (int c = 0; c < width; ++c) {
          const Lane offset = point[axis] - others[c * dimensions + axis];
          totals[c] = madd(offset, offset, totals[c]);
        }
      }
      GEOWHITEN_UNROLL for (int c = 0; c < width; ++c)* next++ = totals[c];
    });
  }
}

// A neighbour that is correlated with nothing gets no weight.
void Batch::isolate_missing_neighbors() {
  Lane* entry = matrix.lower.data();
  for (Index i = 1; i <= m; ++i) {
    for (Index k = 0; k < i; ++k, ++entry) *entry = *entry * present[i] * present[k];
  }
}

void Batch::solve(FirstFailure& failure) {
  if (padded_) isolate_missing_neighbors();
  const double total = problem_.kernel.variance() + problem_.kernel.nugget;
  const Index sources = problem_.new_targets ? m : m + 1;
  std::fill(matrix.pivots.begin(), matrix.pivots.end(), total);
  for (Index i = 0; problem_.noise.size() && i < sources * lane_count; ++i) {
    matrix.pivots[i / lane_count][i % lane_count] += problem_.noise[members[i]];
  }
  matrix.factor();

  const double negligible = negligible_pivot * problem_.kernel.variance();
  Lane least = matrix.pivots[0];
  for (Index i = 1; i < sources; ++i) least = min(least, matrix.pivots[i]);
  for (Index lane = 0; lane < used; ++lane) {
    if (!(least[lane] > negligible)) failure.report(members[m * lane_count + lane]);
  }
  std::copy_n(matrix.lower.begin() + row_start(m), m, weights.begin());
  matrix.solve_upper(weights.data(), m);
}

}  // namespace geowhiten
