// A block works on its tile in phases. Each is a flat list of items, such as pairs or (atom, n),
// which are spread over the threads. So the lanes are filled at any size of model.
#pragma once

#include "kernels/cuda/unrolling.cuh"

namespace nep::cuda {

// Calls body(i) for i in [0, count), spread over the block. It does not wait for the other threads.
template <class Body>
NEP_DEVICE void each(int count, Body body) {
  NEP_UNROLL(1)
  for (int i = int(threadIdx.x); i < count; i += tile_threads) {
    body(i);
  }
}

// The same from the last thread down, for a small job beside one that leaves those threads idle.
template <class Body>
NEP_DEVICE void each_from_end(int count, Body body) {
  NEP_UNROLL(1)
  for (int i = tile_threads - 1 - int(threadIdx.x); i < count; i += tile_threads) {
    body(i);
  }
}

template <class Body>
NEP_DEVICE auto by_row_and_column(const Divisor& columns, Body& body) {
  return [&](int i) {
    const int row = columns.quotient(i);
    body(row, i - row * columns.count);
  };
}

// These two call body(row, column). Neighbouring threads have neighbouring columns.
template <class Body>
NEP_DEVICE void each(int rows, const Divisor& columns, Body body) {
  each(rows * columns.count, by_row_and_column(columns, body));
}

template <class Body>
NEP_DEVICE void each_from_end(int rows, const Divisor& columns, Body body) {
  each_from_end(rows * columns.count, by_row_and_column(columns, body));
}

enum class Cache { l1, l2 };

// Starts to bring one sector of memory into a cache.
inline constexpr int sector_bytes = 32;
template <Cache Level>
NEP_DEVICE void prefetch_sector([[maybe_unused]] const void* address) {
#ifdef __CUDA_ARCH__
  if constexpr (Level == Cache::l1) {
    asm volatile("prefetch.global.L1 [%0];" : : "l"(address));
  } else {
    asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
  }
#endif
}

// Into the L2 cache, by the whole block.
template <class Item>
NEP_DEVICE void prefetch(const Item* items, int count) {
  constexpr int stride = tile_threads * sector_bytes;
  const int own = int(threadIdx.x) * sector_bytes;
  const char* next = reinterpret_cast<const char*>(items) + own;
  NEP_UNROLL(1)
  for (int left = count * int(sizeof(Item)) - own; left > 0; left -= 4 * stride) {
    unrolled_for<4>([&](int i) {
      if (left > i * stride) {
        prefetch_sector<Cache::l2>(next + i * stride);
      }
    });
    next += 4 * stride;
  }
}

}  // namespace nep::cuda
