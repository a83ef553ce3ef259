#include "covariance/kernel.hpp"

namespace geowhiten {

void Kernel::evaluate(Lane* values, Index count, Lane* spare) const {
  const bool is_sum = components.size() == 2;
  if (is_sum) components[1].formula(components[1], values, count, spare, nullptr);
  components[0].formula(components[0], values, count, values, nullptr);
  for (Index i = 0; is_sum && i < count; ++i) values[i] = values[i] + spare[i];
}

void covariance_matrix(Sites a, Sites b, const Kernel& kernel, MatrixOut<double> out,
                       const Team& team) {
  if (out.size() == 0) return;
  const Index d = a.cols(), count = round_up(b.rows(), lane_count * formula_step) / lane_count;
  // Subtract a site before stretching: projected coordinates near 5e6 lose digits when scaled.
  const auto place = [&](Sites sites, Index first, Lane* result) {
    Lane point[max_dimensions];
    for (Index lane = 0; lane < lane_count; ++lane) {
      const Index row = std::min(first + lane, sites.rows() - 1);
      for (Index axis = 0; axis < d; ++axis) point[axis][lane] = sites(row, axis) - b(0, axis);
    }
    Kernel::transform(kernel.metric, point, result);
  };
  // Each of `columns` holds one coordinate of several packets, whose sums run side by side.
  using Wide = Lanes<formula_step>;
  std::vector<Wide> columns(count / formula_step * d);
  for (Index i = 0; i < count; ++i) {
    Lane points[max_dimensions];
    place(b, i * lane_count, points);
    for (Index axis = 0; axis < d; ++axis) {
      columns[i / formula_step * d + axis].part[i % formula_step] = points[axis].part[0];
    }
  }

  parallel_for(team, a.rows(), round_up(16384 / count + 1, lane_count),
               [&](Index begin, Index end) {
                 std::vector<Lane> value(count), spare(count);
                 Lane points[max_dimensions];
                 for (Index row = begin; row < end; ++row) {
                   const Index lane = row % lane_count;
                   if (lane == 0) place(a, row, points);
                   const Wide* column = columns.data();
                   for (Index i = 0; i < count; i += formula_step) {
                     Wide total = 0.0;
                     for (Index axis = 0; axis < d; ++axis) {
                       const Wide offset = *column++ - points[axis][lane];
                       total = madd(offset, offset, total);
                     }
                     total.store(value[i].data());
                   }
                   kernel.evaluate(value.data(), count, spare.data());
                   std::copy_n(value[0].data(), b.rows(), &out(row, 0));
                 }
               });
}

}  // namespace geowhiten
