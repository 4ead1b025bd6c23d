// The CPU kernels and the data that they work on. step.cpp is compiled once for each instruction
// set, and dispatch.hpp picks one at run time.
//
// A slot is an atom and one of its frame's types: slot = atom * frame.types + local type.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/math/loss.hpp"
#include "kernels/math/radial_basis.hpp"
#include "kernels/math/update.hpp"
#include "kernels/shape.hpp"

namespace nep::cpu {

inline constexpr int max_group_atoms = 12;

// Consecutive atoms of one type, which pass through the network together.
struct AtomGroup {
  int first, count, type;
};

// Eight pairs. Unused lanes lie past the cutoff and point at the spare slot after the last.
struct alignas(32) PairBlock {
  float x[lanes], y[lanes], z[lanes];  // the unit vector
  float length[lanes];
  int other_slot[lanes];  // the neighbour's slot for the centre's type
};

// Unordered pairs, each listed once.
struct RadialBlock : PairBlock {
  int own_slot[lanes];
};

// Ordered pairs of one centre atom.
struct AngularBlock : PairBlock {
  BasisSeed<float[lanes]> seed;  // kept, since every pass would wait for its long chain of products
  int type[lanes];
};

// Some of an atom's angular pairs. With many neighbours of one type it is cheaper to sum them
// into moments and apply c once. All the other neighbours form a direct segment, where c is
// applied to each pair.
struct Segment {
  static constexpr int direct = -1;

  int type;  // of the neighbours, or `direct`
  int first_block;
  int pairs;
  int index;  // among the frame's moment segments, or that of its first block among direct blocks
};

struct FrameView {
  int atoms, types;
  const int* type;  // [local type]
  const AtomGroup* groups;
  RadialBlock* radial;
  AngularBlock* angular;
  int radial_blocks, angular_blocks;
  const int* first_segment;  // [atoms + 1]
  const Segment* segments;
  // These three hold no parameter; finish_frame() fills them once.
  float* radial_slopes;    // df_k/dr: [radial pair][padded k]
  float* radial_moments;   // R: [slot + 1][padded k]
  float* angular_moments;  // A: [moment segment][pack of k][harmonic][lane]
};

// What the forward pass of a frame leaves for the later ones. Threads write disjoint parts.
struct FrameState {
  float* inputs;        // [atom][descriptor_width]
  float* hidden;        // [atom][neuron_width]
  float* of_inputs;     // dU/dq: [atom][descriptor_width]
  float* sums;          // s: [atom][pack of n][harmonic][lane]
  float* of_sums;       // dU/ds, likewise
  float* direct_pairs;  // [direct block][pack of n] of direct_pair_floats
  float* of_radial;     // dU/dR: [slot + 1][padded k]
  float* of_forces;     // dL/dF: [slot + 1][4]
};
inline constexpr int direct_pair_floats = 3 * lanes * lanes;

// What one thread adds to.
struct Accumulators {
  double energy;
  double virial[virial_size];
  float* forces;           // [slot + 1][4]; an atom's force is the sum over its slots
  float* radial_tangents;  // [slot + 1][padded k]
  float* gradient;
  float* scratch;  // scratch_floats()
};

struct Range {
  int first, end;
};

// In the order of a step. Ranges count groups of atoms, or radial blocks.
struct Kernels {
  // For blocks whose x, y and z are whole vectors: finds the rest of their geometry, and the
  // moments. The inverse cutoffs are by lane.
  void (*finish_frame)(const Shape&, const FrameView&, const float* inverse_radial,
                       const float* inverse_angular);
  // Refresh the transposed copy of a type's network, or of the c of a pair of types.
  void (*transpose_network)(const ModelView&, int t, float* transposed);
  void (*transpose_pair)(const ModelView&, int t, int u, float* transposed);
  void (*forward)(const ModelView&, const FrameView&, Range, const FrameState&, Accumulators&);
  void (*radial_forces)(const Shape&, const FrameView&, Range, const FrameState&, Accumulators&);
  void (*radial_tangents)(const Shape&, const FrameView&, Range, const FrameState&,
                          const FrameSlopes&, Accumulators&);
  void (*backward)(const ModelView&, const FrameView&, Range, const FrameState&, const FrameSlopes&,
                   const float* radial_tangents, Accumulators&);
  // totals += values, and values = 0.
  void (*flush)(float* values, int count, double* totals);
  // values = totals, and totals = 0. Returns the sum of their squares.
  double (*drain)(double* totals, int count, float* values);
  void (*update)(const ParameterBlock&, const UpdateSettings&, const UpdateArrays&, float* scratch);
};

// Where the transposed matrices sit: scaled weights[h][d], then c[u][n][k] of each kind.
struct TransposedLayout {
  const Shape& shape;

  NEP_HD static int size_of(const Expansion& e) { return e.functions * padded(e.basis); }
  NEP_HD int network_size() const { return shape.neuron_width() * padded(shape.descriptors); }
  NEP_HD int pair_size() const { return size_of(shape.radial) + size_of(shape.angular); }
  NEP_HD int weights(int t) const { return t * (network_size() + shape.types * pair_size()); }
  NEP_HD int radial_c(int t, int u) const { return weights(t) + network_size() + u * pair_size(); }
  NEP_HD int angular_c(int t, int u) const { return radial_c(t, u) + size_of(shape.radial); }
  NEP_HD int size() const { return weights(shape.types); }
};

// Floats that a direct block keeps while its group passes through the network.
NEP_HD int kept_block_floats(const Shape& shape) {
  return lanes * (shape.harmonics() + 2 * max_basis + shape.angular.width());
}

NEP_HD std::size_t scratch_floats(const Shape& shape, int most_direct_blocks_in_a_group) {
  const int of_atom = 2 * shape.descriptor_width() + 2 * shape.neuron_width() +
                      shape.radial.width() + shape.angular.width() * shape.harmonics();
  return std::size_t(max_group_atoms) * of_atom +
         std::size_t(most_direct_blocks_in_a_group) * kept_block_floats(shape);
}

namespace baseline {
extern const Kernels kernels;  // SSE2 or NEON
}
namespace avx2 {
extern const Kernels kernels;
}
namespace avx512 {
extern const Kernels kernels;
}

}  // namespace nep::cpu
