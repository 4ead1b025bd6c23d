// What the atom kernels share. A block takes one tile at a time, and works on it in phases. Each
// phase is a flat list of items, such as pairs or (atom, n), which are spread over the threads. So
// the lanes are filled at any size of model, and the sizes need not be known to the compiler.
#pragma once

#include "kernels/cuda/sizes.cuh"

namespace nep::cuda {

// Calls body(i) for i in [0, Count), unrolled. It compiles much faster than static_for().
template <int Count, class Body>
NEP_DEVICE void unrolled_for(Body body) {
  NEP_UNROLL(Count)
  for (int i = 0; i < Count; ++i) {
    body(i);
  }
}

struct alignas(16) Quad {
  float at[4];

  NEP_DEVICE void add(const Quad& other, float factor) {
    unrolled_for<4>([&](int i) { at[i] += other.at[i] * factor; });
  }
  NEP_DEVICE void add_product_to(float& sum, const Quad& other) const {
    unrolled_for<4>([&](int i) { sum += at[i] * other.at[i]; });
  }
};

NEP_DEVICE Quad load_quad(const float* from) {
  const float4 four = *reinterpret_cast<const float4*>(from);
  return {{four.x, four.y, four.z, four.w}};
}
NEP_DEVICE void store_quad(float* to, const Quad& quad) {
  *reinterpret_cast<float4*>(to) = make_float4(quad.at[0], quad.at[1], quad.at[2], quad.at[3]);
}

// Puts each quad in a row of its own.
template <int Rows>
NEP_DEVICE void store_rows(const Quad (&quads)[Rows], float* to, int row_step) {
  unrolled_for<Rows>([&](int row) { store_quad(to + row * row_step, quads[row]); });
}

// Floats in registers, which move to and from memory in whole quads.
template <int Count>
struct Floats {
  Quad quad[quads_of(Count)]{};

  Floats() = default;
  NEP_DEVICE explicit Floats(const float* from) {
    unrolled_for<quads_of(Count)>([&](int q) { quad[q] = load_quad(from + 4 * q); });
  }
  NEP_DEVICE void store(float* to) const {
    unrolled_for<quads_of(Count)>([&](int q) { store_quad(to + 4 * q, quad[q]); });
  }
  NEP_DEVICE float& operator[](int i) { return quad[i / 4].at[i % 4]; }
  NEP_DEVICE float operator[](int i) const { return quad[i / 4].at[i % 4]; }
};

// Calls body(c), where c is the first of the compile-time choices that is at least `size`.
template <int First, int... Rest, class Body>
NEP_DEVICE void with_size([[maybe_unused]] int size, Choices<First, Rest...> /*choices*/,
                          Body body) {
  if constexpr (sizeof...(Rest) == 0) {
    body(Constant<First>{});
  } else if (size <= First) {
    body(Constant<First>{});
  } else {
    with_size(size, Choices<Rest...>{}, body);
  }
}

// Calls body(first, count) for each pack of the angular n, with a compile-time count.
template <class Sizes, class Body>
NEP_DEVICE void for_each_function_pack(const Context& context, Body body) {
  NEP_UNROLL(1)
  for (int first = 0; first < context.layout.angular_c.width; first += lanes) {
    with_size(context.model.shape.angular.functions - first, typename Sizes::Functions{},
              [&](auto count) { body(first, count); });
  }
}

// Cuts `count` into runs of four and one shorter run, and calls body(length) for each, with a
// compile-time length.
template <class Body>
NEP_DEVICE void in_fours(int count, Body body) {
  NEP_UNROLL(1)
  for (; count >= 4; count -= 4) {
    body(Constant<4>{});
  }
  if (count > 0) {
    with_size(count, Choices<1, 2, 3>{}, body);
  }
}

// Calls body(i) for i in [0, count), where count is 1 to `Most`, in code without a loop.
template <int Most, int I = 0, class Body>
NEP_DEVICE void for_up_to(int count, Body body) {
  body(Constant<I>{});
  if constexpr (I + 1 < Most) {
    if (I + 1 < count) {
      for_up_to<Most, I + 1>(count, body);
    }
  }
}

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

// A block's present tile, in shared memory. `a` numbers its atoms, and `u` its frame's types.
struct Tile : TileRecord {
  NEP_DEVICE int batch_atom(int a) const { return entry.first_atom + first + a; }
  NEP_DEVICE int slot_number(int u, int a) const { return u * entry.atoms + first + a; }
  NEP_DEVICE Slot slot(int u, int a) const { return global(entry.built.slots)[slot_number(u, a)]; }
  NEP_DEVICE const DevicePair* frame_pairs() const { return global(entry.built.pairs); }
  NEP_DEVICE AngularSlot angular_slot(int i) const {
    return global(entry.built.angular_slots)[first_angular_slot + i];
  }
  NEP_DEVICE float* row(const Layout& layout, int a) const {
    return global(rows) + a * layout.row.size;
  }
  NEP_DEVICE float* radial(const Layout& layout, const Moments& moments, int u, int a) const {
    return global(moments.radial) + std::size_t(slot_number(u, a)) * layout.radial_width;
  }
  // Of the tile's i-th angular slot.
  NEP_DEVICE float* angular(const Layout& layout, const Moments& moments, int i) const {
    return global(moments.angular) + std::size_t(first_angular_slot + i) * layout.angular_size;
  }

  // Calls body(type, first atom, end) for each run of atoms of one type.
  template <class Body>
  NEP_DEVICE void for_each_run(Body body) const {
    NEP_UNROLL(1)
    for (int a = 0; a < atoms.count; a = run_end[a]) {
      body(type[a], a, int(run_end[a]));
    }
  }
};
static_assert(sizeof(Tile) <= tile_header_bytes);

NEP_DEVICE float* tile_memory() {
  return reinterpret_cast<float*>(dynamic_shared) + tile_header_bytes / sizeof(float);
}

// The number of the entry that holds a tile. The lanes of one warp test 32 entries at a time.
NEP_DEVICE int find_entry(const Work& work, const Batch& batch, int tile) {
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

// By one warp, with one load for each lane.
template <class Piece, class Item>
NEP_DEVICE void copy_in_warp(Item& to, const Item& from) {
  static_assert(sizeof(Item) % sizeof(Piece) == 0 && sizeof(Item) <= warp_size * sizeof(Piece));
  if (lane() < int(sizeof(Item) / sizeof(Piece))) {
    reinterpret_cast<Piece*>(&to)[lane()] = reinterpret_cast<const Piece*>(&from)[lane()];
  }
}

// By one warp.
NEP_DEVICE void describe_tile(const Context& context, int number, TileRecord& tile) {
  const Work& work = *context.work;
  const int entry_number = find_entry(work, present_batch(work), number);
  const BatchEntry& entry = global(work.entries)[entry_number];
  const DeviceFrame& frame = global(work.frames)[entry.frame];
  const int in_frame = number - entry.first_tile;
  const int first = in_frame * context.layout.tile_atoms;
  const int atoms = entry.atoms;
  const int types = frame.types;
  const std::size_t first_row = entry.first_atom + first;
  const std::uint8_t* const type_of_local = global(frame.type);
  copy_in_warp<int>(tile.entry, entry);
  copy_in_warp<int, FrameTile>(tile, global(frame.tiles)[in_frame]);
  NEP_UNROLL(1)
  for (int u = lane(); u < types; u += warp_size) {
    tile.type_of_local[u] = type_of_local[u];
  }
  if (lane() == 0) {
    tile.frame = &frame;
    tile.fixed_point_scale = present_batch(work).fixed_point_scale;
    tile.number = number;
    tile.entry_number = entry_number;
    tile.first = first;
    tile.frame_types = types;
    tile.atoms = Divisor(smaller(atoms - first, context.layout.tile_atoms));
    tile.rows = work.rows + first_row * context.layout.row.size;
  }
}

// Describing a tile takes a long chain of loads. So forward() stores the descriptions for the
// kernels after it.
enum class Describe { anew, and_store, as_stored };

// The tiles of the batch that fall to this block.
template <Describe How>
class BlockTiles {
 public:
  // Null after the last.
  NEP_DEVICE const Tile* next(const Context& context) {
    const Work& work = *context.work;
    TileRecord* const stored = global(work.tiles) + number_;
    if (number_ >= (How == Describe::as_stored ? work.stored_tiles : present_batch(work).tiles)) {
      return nullptr;
    }
    if (number_ != int(blockIdx.x)) {
      __syncthreads();
    }
    Tile& tile = *reinterpret_cast<Tile*>(dynamic_shared);
    if (threadIdx.x < warp_size && How == Describe::as_stored) {
      copy_in_warp<float4, TileRecord>(tile, *stored);
    } else if (threadIdx.x < warp_size) {
      describe_tile(context, number_, tile);
    }
    __syncthreads();
    if (threadIdx.x < warp_size && How == Describe::and_store) {
      copy_in_warp<float4, TileRecord>(*stored, tile);
    }
    number_ += int(gridDim.x);
    return &tile;
  }

 private:
  int number_ = int(blockIdx.x);
};

// For a kernel that works on BlockTiles, and uses this many floats of tile_memory().
template <class... Parameters, class... Arguments>
cudaError_t start_tiles(void (*kernel)(Parameters...), const Launch& launch, int floats,
                        const Arguments&... arguments) {
  return start(kernel, launch.stream, launch.blocks, tile_threads,
               tile_header_bytes + floats * sizeof(float), arguments...);
}

}  // namespace nep::cuda
