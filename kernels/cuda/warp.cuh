// What the kernels share: launching, exchanges within a warp, and sums.
#pragma once

#include <algorithm>

#include "kernels/cuda/kernels.hpp"

// Arrays stay in registers, and sizes stay constants, only if every call is inlined.
#ifdef __CUDACC__
#define NEP_DEVICE __device__ __forceinline__
#else
#define NEP_DEVICE inline
#endif

namespace nep::cuda {

inline constexpr unsigned all_lanes = 0xFFFFFFFFU;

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

__device__ inline int whole_warps(int threads) { return (threads + warp_size - 1) & -warp_size; }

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
  return __shfl_sync(all_lanes, value, source);
}

// Over each group of `Lanes` lanes, all of which get the same sum.
template <int Lanes = warp_size, class Number>
__device__ Number warp_sum(Number value) {
  for (int step = Lanes / 2; step > 0; step /= 2) {
    value += __shfl_xor_sync(all_lanes, value, step);
  }
  return value;
}

// What is added to a sum in fixed point must be smaller. That leaves room for 2^13 such values.
inline constexpr float fixed_limit = 0x1p50F;

__device__ inline void add_fixed(unsigned long long* sum, float scaled) {
  atomicAdd(sum, static_cast<unsigned long long>(__float2ll_rn(scaled)));
}

inline constexpr float force_scale = 0x1p28F;

__device__ inline const Batch& present_batch(const Work& work) {
  return global(work.batches)[work.batch];
}

}  // namespace nep::cuda
