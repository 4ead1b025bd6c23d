// The CUDA kernels of a step, and the device data that they work on.
//
// A block takes a tile: a few consecutive atoms of one frame. Floats are summed only within a tile,
// in a fixed order. Sums over tiles are in 64-bit fixed point, where the order does not matter. So
// a run repeats bit for bit, however its frames are dealt to batches, blocks and GPUs.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/cuda/layout.hpp"
#include "kernels/math/bins.hpp"
#include "kernels/math/loss.hpp"
#include "kernels/math/update.hpp"

namespace nep::cuda {

inline constexpr int max_types = 96;

struct alignas(16) DevicePair {
  Vec3<float> d;
  int other;  // atom, within the frame
};

// A slot is an atom's neighbours of one of its frame's types. Arrays of them are
// [local type][atom].
struct alignas(16) Slot {
  int first_pair;
  int pairs;
  int angular_pairs;  // the first of them
  int angular_slot;   // its place among the tile's angular slots, or -1
};

// A slot that has angular pairs. Only these have angular moments.
struct alignas(16) AngularSlot {
  int first_pair;
  int pairs;         // the angular ones
  int pairs_before;  // in the tile's earlier angular slots
  short a;           // its atom, within the tile
  short type;        // of the neighbours
};

struct alignas(4) SlotCount {
  std::uint16_t pairs, angular_pairs;
};

struct alignas(16) FrameTile {
  // Its ranges among the frame's. count_pairs() fills them.
  int first_pair, pairs, first_angular_slot, angular_slots;
  // By atom. A frame's atoms are sorted by type.
  int type[max_tile_atoms];
  std::uint8_t local_type[max_tile_atoms];
  std::uint8_t run_end[max_tile_atoms];  // the tile's next atom of another type
};

// Of a frame.
struct PairCounts {
  unsigned long long pairs, angular_slots;
  int most_neighbours;
};

// What stays on the device for every frame: about 45 bytes an atom, and 4 for each slot.
struct DeviceFrame {
  int atoms, types;
  const std::uint8_t* type;  // [local type]
  FrameTile* tiles;
  SlotCount* slot_counts;  // count_pairs() fills them
  const ForceLabel* force_labels;
  FrameLabel label;
  BinAxis axes[3];
  const int* first_in_bin;  // [local type][bin]
  const BinnedAtom* binned;
  const int* binned_place;  // [atom]
};

// A frame's moments, their tangents, or the derivatives by them.
struct Moments {
  float* radial;   // R: [slot][k]
  float* angular;  // A: [angular slot][k][harmonic]
};

// What build_pairs() and build_moments() make of a frame: a few kilobytes an atom. It holds no
// parameter, so it is kept if there is room, and otherwise built again for each batch.
struct BuiltFrame {
  Slot* slots;
  AngularSlot* angular_slots;
  DevicePair* pairs;
  Moments moments;
};

// A frame in a batch. Its atoms and tiles are numbered through the batch.
struct BatchEntry {
  int frame, atoms, first_atom, first_tile;
  bool to_build;
  BuiltFrame built;
  Moments scratch;  // forward() puts dU/dR here, and moment_tangents() then the tangents
};

struct Batch {
  int first_entry, entries, atoms, tiles;
  LossSettings loss;
  UpdateSettings update;
  float fixed_point_scale;  // of the gradient; a power of two
};

// What a block needs to know of its tile.
struct TileRecord : FrameTile {
  BatchEntry entry;
  const DeviceFrame* frame;
  float* rows;
  int number, entry_number;  // in the batch, and in Work::entries
  int first;                 // atom, within the frame
  int frame_types;
  Divisor atoms;
  float fixed_point_scale;
  std::uint8_t type_of_local[max_types];
};

struct FrameTotals {
  double energy;
  double virial[virial_size];
};

// What one warp of pair_forces() adds to them.
struct alignas(16) PairTotals {
  float energy;  // 0, or NaN if a force was too large for the fixed point
  float virial[virial_size];
};

struct alignas(16) ForceSlope {
  Vec3<float> slope;
};

// The buffers whose sizes follow the work. This struct lives on the device, so the kernels'
// arguments never change, and one graph serves every step.
struct Work {
  const DeviceFrame* frames;
  const Batch* batches;
  const BatchEntry* entries;
  int batch;  // the present one; the update moves on to the next

  // [entry]
  LossSums* sums;
  FrameTotals* totals;
  FrameSlopes* slopes;
  PairCounts* pair_counts;

  // [atom in the batch]
  float* rows;  // of AtomRow
  float* energies;
  unsigned long long* fixed_forces;  // four for each atom; zero between steps
  Vec3<float>* forces;
  ForceSlope* dL_dF;

  // [tile in the batch]
  TileRecord* tiles;
  PairTotals* pair_totals;  // [tile][warp]
  int stored_tiles;         // forward() sets it
};

struct alignas(16) Cutoffs {
  float inverse_radial, inverse_angular, radial_squared, angular_squared;
};

// The argument of the kernels of a step.
struct Context {
  ModelView model;         // without `transposed`
  const Cutoffs* cutoffs;  // [t][u]
  Work* work;
  // The gradient; then how many frames hold each pair of types; then a count of overflows. It is
  // what the ranks sum, and is zero between steps.
  unsigned long long* fixed_sums;
  Layout layout;

  NEP_HD const float* weights(int t) const { return model.parameters + t * layout.type_size; }
  NEP_HD const float* output_weights(int t) const {
    return weights(t) + (model.shape.descriptors + 1) * layout.neuron_width;
  }
  NEP_HD const float* radial_c(int t, int u) const {
    return model.parameters + layout.c_index(layout.radial_c, t, u);
  }
  NEP_HD const float* angular_c(int t, int u) const {
    return model.parameters + layout.c_index(layout.angular_c, t, u);
  }
};

NEP_HD int fixed_sum_count(const Shape& shape) {
  return shape.parameters() + shape.types * shape.types + 1;
}

struct Launch {
  cudaStream_t stream;
  int blocks;  // any number will do: they share out the work
};

// Each works on the present batch. The first is for loading; the rest are in the order of a step.
cudaError_t count_pairs(const Launch& launch, const Context& context);
cudaError_t build_pairs(const Launch& launch, const Context& context);
cudaError_t build_moments(const Launch& launch, const Context& context);
cudaError_t forward(const Launch& launch, const Context& context, bool training);
cudaError_t pair_forces(const Launch& launch, const Context& context);
cudaError_t frame_losses(const Launch& launch, const Context& context, bool training);
cudaError_t moment_tangents(const Launch& launch, const Context& context);
cudaError_t backward(const Launch& launch, const Context& context);

}  // namespace nep::cuda
