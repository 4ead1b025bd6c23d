// How the atom kernels cut up and store their work. It follows from the model's sizes alone, so a
// frame's results do not depend on its batch or on the GPU.
#pragma once

#include <cstdint>

#include "kernels/shape.hpp"

namespace nep::cuda {

inline constexpr int warp_size = 32;
inline constexpr int max_shared_bytes = 48 * 1024;  // what every GPU gives without asking

// A tile is some consecutive atoms of one frame. One block takes it.
inline constexpr int max_tile_atoms = 16;
inline constexpr int tile_warps = 4;
inline constexpr int tile_threads = tile_warps * warp_size;
// A block's shared memory starts with its tile's description. These floats follow.
inline constexpr int tile_header_bytes = 512;
inline constexpr int tile_floats = (max_shared_bytes - tile_header_bytes) / int(sizeof(float));

// Floats move in quads of 16 bytes.
NEP_HD constexpr int quads_of(int floats) { return (floats + 3) / 4; }
NEP_HD constexpr int whole_quads(int floats) { return 4 * quads_of(floats); }
// Rows that are an odd number of quads apart start in different banks of shared memory.
NEP_HD constexpr int odd_quads(int floats) { return 4 * (quads_of(floats) | 1); }

// Loops over the radial basis are unrolled for these sizes. Others round up to the next.
using BasisSizes = std::integer_sequence<int, 5, 7, 9, 11, 13, 15, max_basis>;

// Divides by a multiplication, which is exact while the dividend times `count` is below 2^31.
struct Divisor {
  int count;
  unsigned factor;

  Divisor() = default;
  NEP_HD constexpr explicit Divisor(int count)
      : count(count), factor(((1U << 31U) - 1) / count + 1) {}
  NEP_HD int quotient(int dividend) const {
    return int(std::uint64_t(2U * unsigned(dividend)) * factor >> 32U);
  }
};

// Rows of harmonics are padded with zeros to whole quads.
struct HarmonicRows {
  Divisor quads;
  int width;
  int shared_step;  // from one row to the next in shared memory

  HarmonicRows() = default;
  NEP_HD constexpr explicit HarmonicRows(int l_max)
      : quads(quads_of(harmonic_count(l_max))),
        width(4 * quads.count),
        shared_step(odd_quads(width)) {}
};

// Shape's places of the matrices c of one expansion, worked out once.
struct CoefficientRows {
  int first;  // within a type's parameters
  int size, width;
};

// What the kernels pass on about one atom, as offsets into a row of floats.
struct AtomRow {
  int inputs;  // the network's, and then a 1 for the bias
  int hidden;
  int dU_dq;
  int sums;   // [n][harmonic]
  int dU_ds;  // likewise, with the step of shared memory, so that one loop reads either
  int size;
};

// The shared memory of forward() and backward(). Each array is [atom of the tile][...], and the
// fields are offsets in floats.
struct ForwardMemory {
  int sums, inputs, dU_dz, energies, size;
};
struct BackwardMemory {
  int sum_tangents, dL_dq;
  int dU_ds;  // only for the usual sizes; larger ones leave it in the rows, to fit more atoms
  int inputs, input_tangents, dU_dz, dL_dz, dL_dw1;
  int c_terms;  // takes the place of the five above; [slot][k][n]
  int size;
};

// A thread finds this many neurons of one atom.
inline constexpr int neuron_group = 8;
// pair_forces() holds dU/dA for at most this many slots at once, and backward() their terms of c's
// gradient.
inline constexpr int max_staged_slots = 64;
inline constexpr int max_c_terms = 2 * max_tile_atoms;

// The floats that the moments' kernel stages for one pair, with or without tangents.
NEP_HD constexpr int staged_pair_floats(int harmonic_width, int unrolled_basis, bool tangents) {
  return odd_quads((tangents ? 2 : 1) * (harmonic_width + whole_quads(unrolled_basis)));
}

struct Layout {
  int tile_atoms;

  // Of the parameters, and of the inputs' means and scales.
  int type_size, neuron_width, descriptor_width;
  CoefficientRows radial_c, angular_c;

  HarmonicRows harmonics;
  int unrolled_basis;  // the angular one, rounded up to one of BasisSizes
  int radial_width;    // floats of a slot's radial moments
  int angular_size;    // floats of a slot's angular moments
  AtomRow row;

  // What the phases spread over their threads. A quad or a pair is of the n, k or neurons.
  Divisor radial_basis, radial_quads, angular_basis, functions, basis_pairs, neuron_pairs, c_quads;

  // From one row to the next, in shared memory.
  int input_step, neuron_step, c_term_step, slot_step;
  ForwardMemory forward;
  BackwardMemory backward;
  int c_terms, staged_slots;
  int round_pairs;  // that the moments' kernel stages of one slot at a time

  NEP_HD int tiles_of(int atoms) const { return (atoms + tile_atoms - 1) / tile_atoms; }
  NEP_HD int c_index(const CoefficientRows& c, int t, int u) const {
    return t * type_size + u * c.size + c.first;
  }
};

}  // namespace nep::cuda
