// The CUDA kernels and the device data that they work on.
//
// A warp takes one atom at a time, so even a small batch fills the chip. Sums over atoms are in
// 64-bit fixed point: they do not depend on the order, so a run repeats bit for bit.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/math/bins.hpp"
#include "kernels/math/loss.hpp"
#include "kernels/math/update.hpp"
#include "kernels/shape.hpp"

namespace nep::cuda {

struct alignas(16) DevicePair {
  Vec3<float> d;
  int other;  // atom, within the frame
};

// An atom's neighbours of one of its frame's types: slot = atom * frame.types + local type.
struct alignas(16) Slot {
  int first_pair;
  int pairs;
  int angular_pairs;  // the first of them
  int moments;        // its place among the frame's angular moments, if it has such pairs
};

// Consecutive atoms of one type, whose network gradient one block sums.
struct AtomRun {
  int first, count, type;
};
inline constexpr int max_run_atoms = 32;

// Where an atom's pairs and angular moments start, among its frame's.
struct AtomStart {
  int pair, moments;
};

struct PairCounts {
  unsigned long long pairs, angular_slots;  // the second is an upper bound
  int most_neighbours;
};

// What stays on the device for every frame: about 60 bytes an atom.
struct DeviceFrame {
  int atoms, types;
  const int* type;                 // [local type]
  const std::uint8_t* local_type;  // [atom]
  const AtomRun* runs;
  const ForceLabel* force_labels;
  FrameLabel label;
  BinAxis axes[3];
  const int* first_in_bin;
  const BinnedAtom* binned;
  const int* binned_place;  // [atom]
  AtomStart* starts;        // [atom]; count_pairs() fills them
};

// What build_pairs() and build_moments() make of a frame: a few kilobytes an atom. It holds no
// parameter, so it is kept if there is room, and otherwise built again for each batch.
struct BuiltFrame {
  Slot* slots;
  DevicePair* pairs;
  float* radial_moments;   // R: [slot][k]
  float* angular_moments;  // A: [Slot::moments][k][harmonic]
};

// A frame in a batch. Its atoms and runs are numbered through the batch.
struct BatchEntry {
  int frame, first_atom, first_run;
  bool to_build;
  BuiltFrame built;
};

struct Batch {
  int first_entry, entries, atoms, runs;
  LossSettings loss;
  UpdateSettings update;
  float fixed_point_scale;  // of the gradient; a power of two
};

struct FrameTotals {
  double energy;
  double virial[virial_size];
};

// What the kernels pass on about one atom, as offsets into a row of floats.
struct AtomRow {
  int inputs;  // with the bias input
  int hidden, dU_dq, sums, dU_ds, totals;
  int input_tangents, dL_dz, dU_dz, dL_dw1;
  int size;

  NEP_HD explicit AtomRow(const Shape& shape)
      : inputs(0),
        hidden(inputs + shape.descriptors + 1),
        dU_dq(hidden + shape.neurons),
        sums(dU_dq + shape.descriptors),
        dU_ds(sums + shape.angular.functions * shape.harmonics()),
        totals(dU_ds + shape.angular.functions * shape.harmonics()),
        input_tangents(totals + 1 + virial_size),
        dL_dz(input_tangents + shape.descriptors),
        dU_dz(dL_dz + shape.neurons),
        dL_dw1(dU_dz + shape.neurons),
        size(padded(dL_dw1 + shape.neurons)) {}
};

// The buffers whose sizes follow the work. This struct lives on the device, so the kernels'
// arguments never change, and one graph serves every step.
struct Work {
  const DeviceFrame* frames;
  const Batch* batches;
  const BatchEntry* entries;
  int batch;  // the present one; the update moves on to the next

  LossSums* sums;       // [entry]
  FrameTotals* totals;  // [entry]
  FrameSlopes* slopes;  // [entry]

  float* rows;                       // [atom in the batch] of AtomRow
  unsigned long long* fixed_forces;  // [atom in the batch][4]; zero between steps
  Vec3<float>* forces;               // [atom in the batch]
  Vec3<float>* dL_dF;                // dL/dF

  PairCounts* pair_counts;     // [entry]
  DevicePair* unsorted_pairs;  // [warp of the grid][most_neighbours]
  int most_neighbours;
};

struct alignas(16) Cutoffs {
  float inverse_radial, inverse_angular, radial_squared, angular_squared;
};

// The argument of the kernels of a step.
struct Context {
  ModelView model;         // `transposed` is scaled weights[type][h][d]
  const Cutoffs* cutoffs;  // [t][u]
  Work* work;
  // The gradient; then how many frames hold each pair of types; then a count of overflows. It is
  // what the ranks sum, and is zero between steps.
  unsigned long long* fixed_sums;
};

NEP_HD int fixed_sum_count(const Shape& shape) {
  return shape.parameters() + shape.types * shape.types + 1;
}

struct Launch {
  cudaStream_t stream;
  int blocks;           // in a kernel that loops over its work
  int warps_per_block;  // at most, where a warp takes an atom
};

// Each works on the present batch. The first is for loading; the rest are in the order of a step.
cudaError_t count_pairs(const Launch& launch, const Context& context);
cudaError_t build_pairs(const Launch& launch, const Context& context);
cudaError_t build_moments(const Launch& launch, const Context& context);
cudaError_t transpose_weights(const Launch& launch, const Context& context, float* transposed);
cudaError_t forward(const Launch& launch, const Context& context);
cudaError_t frame_losses(const Launch& launch, const Context& context, bool training);
cudaError_t backward(const Launch& launch, const Context& context);
cudaError_t network_gradient(const Launch& launch, const Context& context);

}  // namespace nep::cuda
