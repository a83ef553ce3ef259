#include "kernel.hpp"

namespace geowhiten {

void Kernel::evaluate(const Lane* squared, Index count, Lane* value, Lane* spare) const {
  components[0].formula(components[0], squared, count, value, nullptr);
  for (std::size_t c = 1; c < components.size(); ++c) {
    components[c].formula(components[c], squared, count, spare, nullptr);
    for (Index i = 0; i < count; ++i) value[i] = value[i] + spare[i];
  }
}

void covariance_matrix(Sites a, Sites b, const Kernel& kernel, MatrixOut<double> out,
                       const Team& team) {
  if (out.size() == 0) return;
  const Index d = a.cols(), count = round_up(b.rows(), lane_count * formula_step) / lane_count;
  // Subtract a site before stretching: projected coordinates near 5e6 lose digits when scaled.
  const auto place = [&](Sites sites, Index first, Index step, Lane* result) {
    Lane point[max_dimensions];
    for (Index lane = 0; lane < lane_count; ++lane) {
      const Index row = std::min(first + lane * step, sites.rows() - 1);
      for (Index axis = 0; axis < d; ++axis) point[axis][lane] = sites(row, axis) - b(0, axis);
    }
    Kernel::transform(kernel.metric, point, result);
  };
  std::vector<Lane> columns(count * d);
  for (Index i = 0; i < count; ++i) place(b, i * lane_count, 1, &columns[i * d]);

  parallel_for(team, a.rows(), 16384 / count + 1, [&](Index begin, Index end) {
    std::vector<Lane> squared(count), value(count), spare(count);
    for (Index row = begin; row < end; ++row) {
      Lane point[max_dimensions];
      place(a, row, 0, point);
      for (Index i = 0; i < count; ++i) {
        Lane total = 0.0;
        for (Index axis = 0; axis < d; ++axis) {
          const Lane offset = columns[i * d + axis] - point[axis];
          total = madd(offset, offset, total);
        }
        squared[i] = total;
      }
      kernel.evaluate(squared.data(), count, value.data(), spare.data());
      std::copy_n(value[0].data(), b.rows(), &out(row, 0));
    }
  });
}

}  // namespace geowhiten
