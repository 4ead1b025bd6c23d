// What the kernels share: launching, finding an atom in the batch, and sums.
#pragma once

#include <algorithm>

#include "kernels/cuda/kernels.hpp"

namespace nep::cuda {

inline constexpr int warp_size = 32;
inline constexpr unsigned all_lanes = 0xFFFFFFFFU;
inline constexpr int max_warps_per_block = 8;
inline constexpr int block_threads = max_warps_per_block * warp_size;
inline constexpr int max_shared_bytes = 48 * 1024;  // what every GPU gives without asking

extern __shared__ double dynamic_shared[];

template <class... Parameters, class... Arguments>
cudaError_t start(void (*kernel)(Parameters...), cudaStream_t stream, int blocks, int threads,
                  std::size_t shared_bytes, const Arguments&... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(blocks);
  config.blockDim = dim3(threads);
  config.dynamicSmemBytes = shared_bytes;
  config.stream = stream;
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

// For a kernel in which each warp has `warp_floats` of shared memory.
inline cudaError_t start_warps(void (*kernel)(Context), const Launch& launch, int warp_floats,
                               const Context& context) {
  const int warp_bytes = warp_floats * int(sizeof(float));
  const int warps = std::clamp(max_shared_bytes / warp_bytes, 1, launch.warps_per_block);
  return start(kernel, launch.stream, launch.blocks, warps * warp_size,
               std::size_t(warps) * warp_bytes, context);
}

__device__ inline int lane() { return int(threadIdx.x) % warp_size; }

__device__ inline float* warp_memory(int warp_floats) {
  return reinterpret_cast<float*>(dynamic_shared) + int(threadIdx.x) / warp_size * warp_floats;
}

// Calls body(i) for i in [0, count), spread over the warp, and then waits for all of it.
template <class Body>
__device__ void each_in_warp(int count, Body body) {
  for (int i = lane(); i < count; i += warp_size) {
    body(i);
  }
  __syncwarp();
}

// Every lane gets the same sum.
template <class Number>
__device__ Number warp_sum(Number value) {
  for (int step = warp_size / 2; step > 0; step /= 2) {
    value += __shfl_xor_sync(all_lanes, value, step);
  }
  return value;
}

// The sum over a block, in a fixed order. It uses max_warps_per_block doubles of shared memory.
__device__ inline double block_sum(double value) {
  value = warp_sum(value);
  if (lane() == 0) {
    dynamic_shared[threadIdx.x / warp_size] = value;
  }
  __syncthreads();
  double sum = 0;
  for (unsigned warp = 0; warp < blockDim.x / warp_size; ++warp) {
    sum += dynamic_shared[warp];
  }
  __syncthreads();
  return sum;
}

// Returns false if the value is too large, or not a number. The limit leaves room for 2^13 such
// values in one sum.
__device__ inline bool add_fixed(unsigned long long* sum, float scaled) {
  atomicAdd(sum, static_cast<unsigned long long>(__float2ll_rn(scaled)));
  return fabsf(scaled) < 0x1p50F;
}

__device__ inline double from_fixed(unsigned long long sum, float scale) {
  return double(static_cast<long long>(sum)) / scale;
}

inline constexpr float force_scale = 0x1p28F;

__device__ inline const Batch& present_batch(const Work& work) { return work.batches[work.batch]; }

// The number of the last entry whose `start` is at most `index`.
__device__ inline int find_entry(const Work& work, int BatchEntry::*start, int index) {
  int low = present_batch(work).first_entry;
  for (int high = low + present_batch(work).entries - 1; low < high;) {
    const int middle = (low + high + 1) / 2;
    if (work.entries[middle].*start <= index) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}

struct Atom {
  const DeviceFrame& frame;
  const BuiltFrame& built;
  int entry;
  int frame_start;  // of the frame's atoms, in the batch
  int index;        // in the frame
  int type;
  float* row;

  __device__ std::size_t slot_index(int local_type) const {
    return std::size_t(index) * frame.types + local_type;
  }
};

// Calls body(atom) in one warp for each atom of the batch.
template <class Body>
__device__ void for_each_atom(const Context& context, Body body) {
  const Work& work = *context.work;
  const int warps = int(blockDim.x) / warp_size;
  const int atoms = present_batch(work).atoms;
  const std::size_t row_size = AtomRow(context.model.shape).size;
  for (int i = int(blockIdx.x) * warps + int(threadIdx.x) / warp_size; i < atoms;
       i += int(gridDim.x) * warps) {
    const int entry = find_entry(work, &BatchEntry::first_atom, i);
    const DeviceFrame& frame = work.frames[work.entries[entry].frame];
    const int start = work.entries[entry].first_atom;
    body(Atom{frame, work.entries[entry].built, entry, start, i - start,
              frame.type[frame.local_type[i - start]], work.rows + i * row_size});
    __syncwarp();
  }
}

template <class Body>
__device__ void for_each_atom_to_build(const Context& context, Body body) {
  for_each_atom(context, [&](const Atom& atom) {
    if (context.work->entries[atom.entry].to_build) {
      body(atom);
    }
  });
}

// Calls body(slot, its index, the neighbours' type) for each of an atom's slots that has pairs.
template <class Body>
__device__ void for_each_slot(const Atom& atom, Body body) {
  for (int local = 0; local < atom.frame.types; ++local) {
    const Slot slot = atom.built.slots[atom.slot_index(local)];
    if (slot.pairs > 0) {
      body(slot, atom.slot_index(local), atom.frame.type[local]);
    }
  }
}

__device__ inline float* moments_of(const Atom& atom, const Slot& slot, const Shape& shape) {
  return atom.built.angular_moments +
         std::size_t(slot.moments) * shape.angular.basis * shape.harmonics();
}

// Sums are stored as [n][harmonic], with an odd step so that lanes of n use different banks.
NEP_HD constexpr int sum_step(int harmonics) { return harmonics | 1; }

// descriptors[n] += c R, for R or its tangent.
__device__ inline void add_radial_descriptors(const ModelView& model, int t, int u,
                                              const float* moments, float* descriptors) {
  const Expansion radial = model.shape.radial;
  const float* const c = model.parameters + model.shape.radial_c(t, u);
  each_in_warp(radial.functions, [&](int n) {
    float sum = descriptors[n];
    for (int k = 0; k < radial.basis; ++k) {
      sum += c[k * radial.width() + n] * moments[k];
    }
    descriptors[n] = sum;
  });
}

// sums += c A, for A or its tangent.
template <int M>
__device__ void add_sums(const ModelView& model, int t, int u, const float* moments, float* sums) {
  const Expansion angular = model.shape.angular;
  const float* const c = model.parameters + model.shape.angular_c(t, u);
  each_in_warp(angular.functions * M, [&](int i) {
    const int n = i / M;
    const int m = i % M;
    float sum = sums[n * sum_step(M) + m];
    for (int k = 0; k < angular.basis; ++k) {
      sum += c[k * angular.width() + n] * moments[k * M + m];
    }
    sums[n * sum_step(M) + m] = sum;
  });
}

// The sum over the first `count` inputs of weights[d][h] * inputs[d].
__device__ inline float weighted_inputs(const ModelView& model, int t, int h, const float* inputs,
                                        int count) {
  const float* const weights = model.parameters + model.shape.weights(t) + h;
  float sum = 0;
  for (int d = 0; d < count; ++d) {
    sum += weights[d * model.shape.neuron_width()] * inputs[d];
  }
  return sum;
}

// From a derivative by each z to that by each unscaled descriptor.
__device__ inline void through_transposed_weights(const ModelView& model, int t, const float* dU_dz,
                                                  float* by_descriptor) {
  const int width = padded(model.shape.descriptors);
  const float* const weights = model.transposed + t * model.shape.neurons * width;
  each_in_warp(model.shape.descriptors, [&](int d) {
    float sum = 0;
    for (int h = 0; h < model.shape.neurons; ++h) {
      sum += weights[h * width + d] * dU_dz[h];
    }
    by_descriptor[d] = sum;
  });
}

}  // namespace nep::cuda
