// Views of the caller's arrays. The core owns none of its inputs or outputs.
#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <type_traits>

namespace geowhiten {

using Index = Eigen::Index;
using Row = std::int32_t;  // 32 bits, so that a site's neighbours fill few cache lines

template <class T>
using Dense = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
template <class T>
using MatrixIn = Eigen::Map<const Dense<T>>;
template <class T>
using MatrixOut = Eigen::Map<Dense<T>>;
template <class T>
using VectorIn = Eigen::Map<const Eigen::VectorX<T>>;
template <class T>
using VectorOut = Eigen::Map<Eigen::VectorX<T>>;

using Sites = MatrixIn<double>;  // (n, d)

constexpr Index max_dimensions = 20;
constexpr Row no_neighbor = -1;

// Slot s conditions target `rows[s]` on the sources `neighbors.row(s)`, padded
// with `no_neighbor`. Slots are in spatial order, so consecutive ones read the same sources.
struct Graph {
  VectorIn<Row> rows;
  MatrixIn<Row> neighbors;
};

// Calls `body(D)` with a compile-time count for 2 and 3 coordinates, and with 0 for any other.
template <class Body>
void with_dimensions(Index dimensions, Body&& body) {
  if (dimensions == 2) return body(std::integral_constant<int, 2>{});
  if (dimensions == 3) return body(std::integral_constant<int, 3>{});
  return body(std::integral_constant<int, 0>{});
}

}  // namespace geowhiten
