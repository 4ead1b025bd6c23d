// How a block finds its tiles in the batch, and the data of each.
#pragma once

#include "kernels/cuda/phases.cuh"
#include "kernels/cuda/quads.cuh"
#include "kernels/cuda/sizes.cuh"

namespace nep::cuda {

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
