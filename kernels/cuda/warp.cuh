// What the kernels share: launching, exchanges within a warp, and sums.
#pragma once

#include <algorithm>

#include "kernels/cuda/kernels.hpp"

namespace nep::cuda {

inline constexpr unsigned all_lanes = 0xFFFFFFFFU;
inline constexpr int max_warps_per_block = 8;
inline constexpr int block_threads = max_warps_per_block * warp_size;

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

__device__ inline int lane() { return int(threadIdx.x % warp_size); }

__device__ inline int smaller(int a, int b) { return a < b ? a : b; }

// Tells the compiler that a pointer which was read from memory is not to shared memory. Its loads
// are then cheaper, and its atomics wait for no reply.
template <class Item>
__device__ Item* global(Item* pointer) {
#ifdef __CUDA_ARCH__
  __builtin_assume(__isGlobal(pointer));
#endif
  return pointer;
}

__device__ inline bool any_in_warp(bool holds) { return __ballot_sync(all_lanes, int(holds)) != 0; }

// The value of another lane, whose number counts modulo the warp's size.
template <class Number>
__device__ Number from_lane(Number value, int source) {
  return __shfl_xor_sync(all_lanes, value, (source ^ lane()) & (warp_size - 1));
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

__device__ inline const Batch& present_batch(const Work& work) {
  return global(work.batches)[work.batch];
}

}  // namespace nep::cuda
