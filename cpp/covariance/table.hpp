// Correlations that have no cheap formula, as piecewise polynomials in the squared distance.
//
// Each octave of the squared distance has eight pieces of degree seven, so the leading bits of the
// number name its piece, and a look-up needs no logarithm or root. The error is below 1e-12.
#pragma once

#include "support/lanes.hpp"

namespace geowhiten::table {

constexpr int lowest_octave = -96, octaves = 192;
constexpr int piece_bits = 3, pieces_per_octave = 1 << piece_bits, terms = 8;
constexpr int nodes_per_octave = pieces_per_octave * terms;
constexpr Index pieces = octaves * pieces_per_octave;

// Where a correlation is sampled within an octave, in [1, 2).
using Nodes = Eigen::Array<double, 1, nodes_per_octave>;
Nodes nodes();

// Row o holds the correlation at the squared distances nodes() * 2^(lowest_octave + o).
using Samples = Eigen::Array<double, Eigen::Dynamic, nodes_per_octave, Eigen::RowMajor>;

// Writes the interpolating polynomials into `coefficients` (pieces, terms). The first piece is
// 1 and the last is 0; they stand for all distances beyond the table.
void interpolate(const Samples& samples, MatrixOut<double> coefficients);

// The tabulated function at `squared`, and its derivative by the logarithm of `squared`.
EIGEN_ALWAYS_INLINE void look_up(const double* coefficients, Lane squared, Lane& value,
                                 Lane& slope) {
  constexpr int shift = 52 - piece_bits;
  constexpr std::uint64_t fraction_bits = (std::uint64_t{1} << 52) - 1;
  constexpr std::uint64_t first_piece = (1023 + lowest_octave) << piece_bits;
  squared = min(max(squared, 0x1p-96), 0x1.fp95);

  const double* piece[lane_count];
  GEOWHITEN_UNROLL for (Index lane = 0; lane < lane_count; ++lane) {
    // The minimum keeps even a NaN inside the table.
    const auto index = (bits_as<std::uint64_t>(squared[lane]) >> shift) - first_piece;
    piece[lane] = coefficients + terms * std::min<std::uint64_t>(index, pieces - 1);
  }
  Lane term[terms];
  GEOWHITEN_UNROLL for (Index first = 0; first < terms; first += lane_count) {
    packet::PacketBlock<Packet, lane_count> block;
    GEOWHITEN_UNROLL for (Index i = 0; i < lane_count; ++i) block.packet[i] =
        packet::ploadu<Packet>(piece[i] + first);
    packet::ptranspose(block);
    GEOWHITEN_UNROLL for (Index i = 0; i < lane_count; ++i) term[first + i].part[0] =
        block.packet[i];
  }

  const Lane mantissa = (squared & bits_as<double>(fraction_bits)) | 1.0;
  const Lane start = mantissa & bits_as<double>(~std::uint64_t{0} << shift);
  const Lane offset = mantissa - start - 0.5 / pieces_per_octave;
  slope = term[terms - 1];
  value = madd(slope, offset, term[terms - 2]);
  GEOWHITEN_UNROLL for (int i = terms - 3; i >= 0; --i) {
    slope = madd(slope, offset, value);
    value = madd(value, offset, term[i]);
  }
  slope = slope * mantissa;
}

}  // namespace geowhiten::table
