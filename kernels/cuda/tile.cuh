// What the atom kernels share. A block takes one tile at a time, and works on it in phases. Each
// phase is a flat list of items, such as pairs or (atom, n), which are spread over the threads. So
// the lanes are filled at any size of model, and the sizes need not be known to the compiler.
#pragma once

#include "kernels/cuda/warp.cuh"

namespace nep::cuda {

struct alignas(16) Quad {
  float at[4];

  __device__ void add(const Quad& other, float factor) {
    static_for<0, 4>([&](int i) { at[i] += other.at[i] * factor; });
  }
  __device__ void add_product_to(float& sum, const Quad& other) const {
    static_for<0, 4>([&](int i) { sum += at[i] * other.at[i]; });
  }
};

__device__ inline Quad load_quad(const float* from) { return *reinterpret_cast<const Quad*>(from); }
__device__ inline void store_quad(float* to, const Quad& quad) {
  *reinterpret_cast<Quad*>(to) = quad;
}

// Floats in registers, which move to and from memory in whole quads.
template <int Count>
struct Floats {
  Quad quad[quads_of(Count)]{};

  Floats() = default;
  __device__ explicit Floats(const float* from) {
    static_for<0, quads_of(Count)>([&](int q) { quad[q] = load_quad(from + 4 * q); });
  }
  __device__ void store(float* to) const {
    static_for<0, quads_of(Count)>([&](int q) { store_quad(to + 4 * q, quad[q]); });
  }
  __device__ float& operator[](int i) { return quad[i / 4].at[i % 4]; }
  __device__ float operator[](int i) const { return quad[i / 4].at[i % 4]; }
};

// Calls body(c), where c is the first of the compile-time choices that is at least `size`. Choices
// past `Most` are not compiled.
template <int Most, int First, int... Rest, class Body>
__device__ void with_size(int size, std::integer_sequence<int, First, Rest...> /*choices*/,
                          Body body) {
  if constexpr (First >= Most) {
    body(Constant<First>{});
  } else if (size <= First) {
    body(Constant<First>{});
  } else {
    with_size<Most>(size, std::integer_sequence<int, Rest...>{}, body);
  }
}

using OneToEight = std::integer_sequence<int, 1, 2, 3, 4, 5, 6, 7, 8>;

// Calls body(first, count) for each pack of a padded row, with a compile-time count.
template <class Body>
__device__ void for_each_pack(int size, Body body) {
  NEP_UNROLL(1)
  for (int first = 0; first < size; first += lanes) {
    with_size<lanes>(size - first, OneToEight{}, [&](auto count) { body(first, count); });
  }
}

// Most models have l_max 4 or less. Kernels that hold all harmonics in registers are compiled once
// for those, and once for the rest.
inline constexpr int usual_l_max = 4;

// Calls body(i) for i in [0, count), spread over the block. It does not wait for the other threads.
template <class Body>
__device__ void each(int count, Body body) {
  NEP_UNROLL(1)
  for (int i = int(threadIdx.x); i < count; i += tile_threads) {
    body(i);
  }
}

// The same from the last thread down, for a small job beside one that leaves those threads idle.
template <class Body>
__device__ void each_from_end(int count, Body body) {
  NEP_UNROLL(1)
  for (int i = tile_threads - 1 - int(threadIdx.x); i < count; i += tile_threads) {
    body(i);
  }
}

template <class Body>
__device__ auto by_row_and_column(const Divisor& columns, Body& body) {
  return [&](int i) {
    const int row = columns.quotient(i);
    body(row, i - row * columns.count);
  };
}

// These two call body(row, column). Neighbouring threads have neighbouring columns.
template <class Body>
__device__ void each(int rows, const Divisor& columns, Body body) {
  each(rows * columns.count, by_row_and_column(columns, body));
}

template <class Body>
__device__ void each_from_end(int rows, const Divisor& columns, Body body) {
  each_from_end(rows * columns.count, by_row_and_column(columns, body));
}

// Starts to bring memory into the L2 cache.
template <class Item>
__device__ void prefetch([[maybe_unused]] const Item* items, [[maybe_unused]] int count) {
#ifdef __CUDA_ARCH__
  constexpr int sector = 32;
  const char* const bytes = reinterpret_cast<const char*>(items);
  each(count * int(sizeof(Item)) / sector, [&](int i) {
    asm volatile("prefetch.global.L2 [%0];" : : "l"(bytes + i * sector));
  });
#endif
}

// The block's present tile, in shared memory. `a` numbers its atoms, and `u` its frame's types.
struct Tile : FrameTile {
  BatchEntry entry;
  const DeviceFrame* frame;
  int number, entry_number;  // in the batch, and in Work::entries
  int first;                 // atom, within the frame
  int frame_atoms, frame_types;
  Divisor atoms;
  float* rows;
  std::uint8_t type_of_local[max_types];

  __device__ int batch_atom(int a) const { return entry.first_atom + first + a; }
  __device__ int slot_number(int u, int a) const { return u * frame_atoms + first + a; }
  __device__ Slot slot(int u, int a) const { return global(entry.built.slots)[slot_number(u, a)]; }
  __device__ const DevicePair* frame_pairs() const { return global(entry.built.pairs); }
  __device__ AngularSlot angular_slot(int i) const {
    return global(entry.built.angular_slots)[first_angular_slot + i];
  }
  __device__ float* row(const Layout& layout, int a) const {
    return global(rows) + a * layout.row.size;
  }
  __device__ float* radial(const Layout& layout, const Moments& moments, int u, int a) const {
    return global(moments.radial) + std::size_t(slot_number(u, a)) * layout.radial_width;
  }
  // Of the tile's i-th angular slot.
  __device__ float* angular(const Layout& layout, const Moments& moments, int i) const {
    return global(moments.angular) + std::size_t(first_angular_slot + i) * layout.angular_size;
  }

  // Calls body(type, first atom, end) for each run of atoms of one type.
  template <class Body>
  __device__ void for_each_run(Body body) const {
    NEP_UNROLL(1)
    for (int a = 0; a < atoms.count; a = run_end[a]) {
      body(int(type[a]), a, int(run_end[a]));
    }
  }
};
static_assert(sizeof(Tile) <= tile_header_bytes);

__device__ inline float* tile_memory() {
  return reinterpret_cast<float*>(dynamic_shared) + tile_header_bytes / sizeof(float);
}

// The number of the entry that holds a tile. The lanes of one warp test 32 entries at a time.
__device__ inline int find_entry(const Work& work, const Batch& batch, int tile) {
  int low = batch.first_entry;
  const int end = low + batch.entries;
  for (int span = batch.entries; span > 1;) {
    span = (span + warp_size - 1) / warp_size;
    const int tried = low + lane() * span;
    const bool is_before = tried < end && global(work.entries)[tried].first_tile <= tile;
    low += (__popc(__ballot_sync(all_lanes, int(is_before))) - 1) * span;
  }
  return low;
}

// By one warp, a word for each lane.
template <class Item>
__device__ void copy_in_warp(Item& to, const Item& from) {
  static_assert(sizeof(Item) <= warp_size * sizeof(int));
  if (const unsigned byte = lane() * sizeof(int); byte < sizeof(Item)) {
    *reinterpret_cast<int*>(reinterpret_cast<char*>(&to) + byte) =
        *reinterpret_cast<const int*>(reinterpret_cast<const char*>(&from) + byte);
  }
}

// By one warp.
__device__ inline void describe_tile(const Context& context, int number, Tile& tile) {
  const Work& work = *context.work;
  const int entry_number = find_entry(work, present_batch(work), number);
  const BatchEntry& entry = global(work.entries)[entry_number];
  const DeviceFrame& frame = global(work.frames)[entry.frame];
  const int in_frame = number - entry.first_tile;
  const int first = in_frame * context.layout.tile_atoms;
  const int atoms = frame.atoms;
  const int types = frame.types;
  const std::size_t first_row = entry.first_atom + first;
  const std::uint8_t* const type_of_local = global(frame.type);
  copy_in_warp(tile.entry, entry);
  copy_in_warp<FrameTile>(tile, global(frame.tiles)[in_frame]);
  NEP_UNROLL(1)
  for (int u = lane(); u < types; u += warp_size) {
    tile.type_of_local[u] = type_of_local[u];
  }
  if (lane() == 0) {
    tile.frame = &frame;
    tile.number = number;
    tile.entry_number = entry_number;
    tile.first = first;
    tile.frame_atoms = atoms;
    tile.frame_types = types;
    tile.atoms = Divisor(smaller(atoms - first, context.layout.tile_atoms));
    tile.rows = work.rows + first_row * context.layout.row.size;
  }
}

// Calls body(tile) in one block for each tile of the batch.
template <class Body>
__device__ void for_each_tile(const Context& context, Body body) {
  Tile& tile = *reinterpret_cast<Tile*>(dynamic_shared);
  const int tiles = present_batch(*context.work).tiles;
  NEP_UNROLL(1)
  for (int number = int(blockIdx.x); number < tiles; number += int(gridDim.x)) {
    if (threadIdx.x < warp_size) {
      describe_tile(context, number, tile);
    }
    __syncthreads();
    body(static_cast<const Tile&>(tile));
    __syncthreads();
  }
}

// For a kernel that calls for_each_tile(), and uses this many floats of tile_memory().
template <class... Parameters, class... Arguments>
cudaError_t start_tiles(void (*kernel)(Parameters...), const Launch& launch, int floats,
                        const Arguments&... arguments) {
  return start(kernel, launch.stream, launch.blocks, tile_threads,
               tile_header_bytes + floats * sizeof(float), arguments...);
}

}  // namespace nep::cuda
