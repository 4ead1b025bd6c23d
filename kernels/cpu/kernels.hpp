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

inline constexpr int max_group_atoms = 24;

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

// Kept, since every pass would wait for its long chain of products.
using BlockSeed = BasisSeed<float[lanes]>;

// An atom's angular neighbours of one type, if it has any.
struct Segment {
  int type;
  int pairs;
};

// Unordered pairs within the angular cutoff. Unused lanes point at the spare segment after the
// last.
struct AngularBlock : RadialBlock {
  BlockSeed seed;
  int own_segment[lanes], other_segment[lanes];
};

// One atom's angular neighbours, in the order of its segments. Only a gradient needs them: with
// these, threads that share a frame each find the tangents of their own atoms' moments.
struct NeighbourBlock : PairBlock {
  BlockSeed seed;
};

struct FrameView {
  int types;
  const int* type;  // [local type]
  const AtomGroup* groups;
  RadialBlock* radial;
  AngularBlock* angular;
  NeighbourBlock* neighbours;
  int radial_blocks, angular_blocks, neighbour_blocks;
  const int* first_block;    // of neighbours: [atoms + 1]
  const int* first_segment;  // [atoms + 1]
  const Segment* segments;
  // These three hold no parameter; finish_frame() fills them once.
  float* radial_slopes;    // df_k/dr: [radial pair][padded k]
  float* radial_moments;   // R: [slot + 1][padded k]
  float* angular_moments;  // A: [segment + 1][k][padded harmonic]
};

// One for each lane of each kind of block.
struct InverseCutoffs {
  const float *radial, *angular, *neighbours;
};

// What the forward pass of a frame leaves for the later ones. Threads write disjoint parts.
struct FrameState {
  float* inputs;  // [atom][descriptor_width]
  float* hidden;  // [atom][neuron_width]
  float* dU_dq;   // [atom][descriptor_width]
  float* sums;    // s: [atom][pack of n][padded harmonic][lane]
  float* dU_ds;   // likewise
  float* dU_dA;   // [segment + 1][k][padded harmonic]
  float* dU_dR;   // [slot + 1][padded k]
  float* dL_dF;   // [slot + 1][4]
};

// What one thread adds to.
struct Accumulators {
  double energy;
  double virial[virial_size];
  float* forces;           // [slot + 1][4]; an atom's force is the sum over its slots
  float* radial_tangents;  // [slot + 1][padded k]
  double* totals;          // the gradient of the frames so far
  float* gradient;  // that of this frame's angular c, which is added to too often for doubles
  float* scratch;   // scratch_floats()
};

struct Range {
  int first, end;
};

// In the order of a step. Ranges count groups of atoms, or blocks.
struct Kernels {
  // For blocks whose x, y and z are whole vectors: finds the rest of their geometry, and the
  // moments.
  void (*finish_frame)(const Shape&, const FrameView&, const InverseCutoffs&);
  // Refresh the transposed copy of a type's network, or of the radial c of a pair of types.
  void (*transpose_network)(const ModelView&, int t, float* transposed);
  void (*transpose_pair)(const ModelView&, int t, int u, float* transposed);
  void (*forward)(const ModelView&, const FrameView&, Range, const FrameState&, Accumulators&);
  void (*radial_forces)(const Shape&, const FrameView&, Range, const FrameState&, Accumulators&);
  void (*angular_forces)(const Shape&, const FrameView&, Range, const FrameState&, Accumulators&);
  void (*radial_tangents)(const Shape&, const FrameView&, Range, const FrameState&,
                          const FrameSlopes&, Accumulators&);
  void (*backward)(const ModelView&, const FrameView&, Range, const FrameState&, const FrameSlopes&,
                   Accumulators&);
  // totals += values, and values = 0, for whole packs.
  void (*flush)(float* values, int count, double* totals);
  // values = totals, and totals = 0. Returns the sum of their squares.
  double (*drain)(double* totals, int count, float* values);
  void (*update)(const ParameterBlock&, const UpdateSettings&, const UpdateArrays&, float* scratch);
};

// Where the transposed matrices sit: scaled weights[h][d], then the radial c[u][n][k].
struct TransposedLayout {
  const Shape& shape;

  NEP_HD int network_size() const { return shape.neuron_width() * padded(shape.descriptors); }
  NEP_HD int pair_size() const { return shape.radial.functions * padded(shape.radial.basis); }
  NEP_HD int weights(int t) const { return t * (network_size() + shape.types * pair_size()); }
  NEP_HD int radial_c(int t, int u) const { return weights(t) + network_size() + u * pair_size(); }
  NEP_HD int size() const { return weights(shape.types); }
};

NEP_HD std::size_t segment_floats(const Shape& shape) {
  return std::size_t(shape.angular.basis) * padded(shape.harmonics());
}

// Of one atom's s.
NEP_HD int sum_floats(const Shape& shape) {
  return shape.angular.width() * padded(shape.harmonics());
}

// For a frame with this many types, and at most this many blocks of neighbours for an atom.
NEP_HD std::size_t scratch_floats(const Shape& shape, std::size_t types, std::size_t blocks) {
  const int per_atom = 2 * shape.descriptor_width() + 2 * shape.neuron_width() + sum_floats(shape);
  const int per_neighbour = 2 * (padded(shape.harmonics()) + shape.angular.basis);
  return std::size_t(max_group_atoms) * per_atom + types * segment_floats(shape) +
         blocks * lanes * per_neighbour;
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
