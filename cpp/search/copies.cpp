#include "search/copies.hpp"

#include <vector>

namespace geowhiten {
namespace {

std::uint64_t hash(Sites sites, Index row) {
  std::uint64_t state = 0;
  for (Index axis = 0; axis < sites.cols(); ++axis) {
    // Adding zero turns -0 into +0.
    state ^= Eigen::numext::bit_cast<std::uint64_t>(sites(row, axis) + 0.0);
    state = (state ^ (state >> 32)) * 0x9e3779b97f4a7c15;
    state = (state ^ (state >> 29)) * 0xbf58476d1ce4e5b9;
  }
  return state ^ (state >> 32);
}

}  // namespace

void find_copies(Sites sites, VectorOut<Row> first, VectorOut<Row> occurrence) {
  // An open table of each site's latest row: several times faster than std::unordered_map.
  std::size_t capacity = 2;
  while (capacity < 2 * static_cast<std::size_t>(sites.rows())) capacity *= 2;
  std::vector<Row> latest(capacity, -1);
  for (Row row = 0; row < sites.rows(); ++row) {
    std::size_t cell = hash(sites, row) & (capacity - 1);
    while (latest[cell] >= 0 && sites.row(latest[cell]) != sites.row(row)) {
      cell = (cell + 1) & (capacity - 1);
    }
    const Row previous = latest[cell];
    first[row] = previous < 0 ? row : first[previous];
    occurrence[row] = previous < 0 ? 0 : occurrence[previous] + 1;
    latest[cell] = row;
  }
}

}  // namespace geowhiten
