// What the kernels from the ranks' sum onwards share.
#pragma once

#include "kernels/cuda/warp.cuh"

namespace nep::cuda {

NEP_HD int blocks_for(int items, int in_a_block) { return (items + in_a_block - 1) / in_a_block; }

__device__ inline int thread_in_grid() { return int(blockIdx.x * blockDim.x + threadIdx.x); }

// A sum in fixed point as a float in the same units. If `shortened`, its last byte is 0.
__device__ inline float float_of_sum(unsigned long long sum, bool shortened) {
  // By halves, since most GPUs convert 64 bits at their slow rate of double precision.
  const auto low = int(sum);
  const auto high = int((sum + 0x80000000U) >> 32U);
  const unsigned bits = __float_as_uint(float(high) * 0x1p32F + float(low));
  return __uint_as_float(shortened ? (bits + 0x80U) & ~0xFFU : bits);
}

}  // namespace nep::cuda
