// How the atom kernels cut up and store their work. It follows from the model's sizes alone, so a
// frame's results do not depend on its batch or on the GPU.
#pragma once

#include <algorithm>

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
using BasisSizes = std::integer_sequence<int, 3, 5, 7, 9, 11, 13, max_basis>;

template <int... Sizes>
constexpr int round_up(int size, std::integer_sequence<int, Sizes...> /*choices*/) {
  return std::min({(Sizes >= size ? Sizes : max_basis)...});
}

// Divides by a multiplication. The quotient must be below 2^12, and so must `count`.
struct Divisor {
  int count;
  unsigned factor;

  Divisor() = default;
  NEP_HD explicit Divisor(int count) : count(count), factor(((1U << 20U) - 1) / count + 1) {}
  NEP_HD int quotient(int dividend) const { return int(unsigned(dividend) * factor >> 20U); }
};

// What the kernels pass on about one atom, as offsets into a row of floats.
struct AtomRow {
  int inputs;  // the network's, and then a 1 for the bias
  int hidden;
  int dU_dq;
  int sums, dU_ds;  // [n][harmonic]
  int size;
};

// The shared memory of forward() and backward(). Each array is [atom of the tile][...], and the
// fields are offsets in floats.
struct ForwardMemory {
  int sums, inputs, dU_dz, energies, size;
};
struct BackwardMemory {
  int sum_tangents, dU_ds, dL_dq;
  int inputs, input_tangents, dU_dz, dL_dz, dL_dw1;
  int c_terms;  // takes the place of the five above
  int size;
};

// A thread finds this many neurons of one atom.
inline constexpr int neuron_group = 8;

struct Layout {
  int tile_atoms;
  Divisor radial_basis, radial_quads;  // the second is of the functions
  Divisor harmonic_quads, functions, basis_pairs, neuron_pairs;
  int harmonic_width;  // floats of a row of harmonics, padded with zeros
  int radial_width;    // floats of a slot's radial moments
  int angular_size;    // floats of a slot's angular moments
  AtomRow row;

  // From one row to the next, in shared memory.
  int sum_step, input_step, neuron_step, c_term_step, slot_step, pair_step;
  ForwardMemory forward;
  BackwardMemory backward;
  int staged_slots;  // whose dU/dA pair_forces() holds at once
  int staged_pairs;  // by one warp of the moments' kernel

  NEP_HD int tiles_of(int atoms) const { return (atoms + tile_atoms - 1) / tile_atoms; }
};

Layout layout_of(const Shape& shape);

}  // namespace nep::cuda
