// Each atom's pairs, from its frame's bins. A thread takes a slot, and tests the atoms of that type
// around it. A frame is counted once, when it is loaded. After that every pair's place is known,
// so the frame can be built any number of times without sorting, always to the same bits.
#include <cstring>

#include "kernels/cuda/tile.cuh"

namespace nep::cuda {
namespace {

constexpr int search_threads = 2 * warp_size;

// Calls visit(pair, its squared length) for the atoms of local type u that may be in reach.
template <class Visit>
NEP_DEVICE void for_each_candidate(const DeviceFrame& frame, int atom, int u, Visit visit) {
  const BinAxis axes[3] = {frame.axes[0], frame.axes[1], frame.axes[2]};
  const BinnedAtom* const binned = global(frame.binned);
  const int* const first_in_bin = global(frame.first_in_bin);
  const BinnedAtom centre = binned[global(frame.binned_place)[atom]];
  float shift[3] = {};
  // Calls body(the index, extended by a bin of this axis) for each bin or image in reach.
  const auto along = [&](auto number, int index, auto body) {
    const BinAxis& axis = axes[number];
    const int own_bin = axis.bin_of(centre.fraction[number]);
    NEP_UNROLL(1)
    for (int step = 0; step < axis.images + 2 * axis.side_bins; ++step) {
      const bool has_bins = axis.bins > 1;
      shift[number] = has_bins ? 0 : axis.shift_of(step);
      body(index * axis.bins + (has_bins ? axis.bin_beside(own_bin, step - axis.side_bins) : 0));
    }
  };
  const auto test = [&](const BinnedAtom& other) {
    Vec3<float> d{};
    unrolled_for<3>([&](int i) {
      d = d + axes[i].edge *
                  edges_between(axes[i].origin(centre.fraction[i]), other.fraction[i], shift[i]);
    });
    visit(DevicePair{d, other.atom}, dot(d, d));
  };
  // The last axis's bins follow each other in memory, so those in reach are one run of atoms, which
  // may wrap around the row's end.
  const int own_bin = axes[2].bin_of(centre.fraction[2]);
  const int low_bin = axes[2].bin_beside(own_bin, -axes[2].side_bins);
  const int high_bin = axes[2].bin_beside(own_bin, axes[2].side_bins);
  const auto search_row = [&](int row) {
    const int* const first = first_in_bin + row * axes[2].bins;
    const int row_end = first[axes[2].bins];
    const int row_size = row_end - first[0];
    const int begin = first[low_bin];
    const int count = first[high_bin + 1] - begin + (high_bin < low_bin ? row_size : 0);
    NEP_UNROLL(1)
    for (int image = 0; image < axes[2].images; ++image) {
      shift[2] = axes[2].shift_of(image);
      int next = begin;
      in_fours(count, [&](auto size) {
        BinnedAtom others[size];  // loaded together, as the stores of pairs would keep them apart
        unrolled_for<size>([&](int j) {
          others[j] = binned[next < row_end ? next : next - row_size];
          ++next;
        });
        unrolled_for<size>([&](int j) { test(others[j]); });
      });
    }
  };
  along(Constant<0>{}, u, [&](int plane) { along(Constant<1>{}, plane, search_row); });
}

// A thread's slot, by its number in the tile.
struct SlotOfThread {
  bool exists;
  int u, a;

  NEP_DEVICE SlotOfThread(const Tile& tile, int number)
      : exists(number < tile.frame_types * tile.atoms.count),
        u(tile.atoms.quotient(number)),
        a(number - u * tile.atoms.count) {}
};

NEP_DEVICE SlotCount& count_of(const Tile& tile, int u, int a) {
  return global(tile.frame->slot_counts)[tile.slot_number(u, a)];
}

NEP_DEVICE unsigned bits_of(float value) {
  unsigned bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

// Angular pairs fill the slot from its front, and the others from its back. Counting and building
// run the same instructions, so that they cannot round differently.
NEP_DEVICE void search(const Context& context, const Tile& tile, const SlotOfThread& own,
                       const Slot& slot, bool counting) {
  const Cutoffs cutoffs =
      context.cutoffs[tile.type[own.a] * context.model.shape.types + tile.type_of_local[own.u]];
  DevicePair* const pairs = global(tile.entry.built.pairs);
  int front = slot.first_pair;
  int back = slot.first_pair + slot.pairs - 1;
  // Positive floats are ordered like their bits. Less 1, an atom's own 0 becomes the largest.
  const auto order_of = [](float squared) { return bits_of(squared) - 1; };
  const unsigned radial_end = order_of(cutoffs.radial_squared);
  const unsigned angular_end = order_of(cutoffs.angular_squared);
  const unsigned stored_end = counting ? 0 : radial_end;
  for_each_candidate(*global(tile.frame), tile.first + own.a, own.u,
                     [&](const DevicePair& pair, float squared) {
                       const unsigned order = order_of(squared);
                       const bool is_angular = order < angular_end;
                       if (order < stored_end) {
                         pairs[unsigned(is_angular ? front : back)] = pair;
                       }
                       front += is_angular ? 1 : 0;
                       back -= !is_angular && order < radial_end ? 1 : 0;
                     });
  if (counting) {
    constexpr int most = 0xFFFF;  // far past what a frame is refused for
    count_of(tile, own.u, own.a) = {std::uint16_t(smaller(front - back - 1, most)),
                                    std::uint16_t(smaller(front, most))};
  }
}

// Gives each lane the place of its `count` items, from `next` on, and moves `next` past them all.
NEP_DEVICE int take_places(int count, int& next) {
  int through = count;
  static_for<0, 5>([&](int level) {
    const int below = from_lane(through, lane() - (1 << level));
    through += lane() >= 1 << level ? below : 0;
  });
  const int first = next + through - count;
  next += from_lane(through, warp_size - 1);
  return first;
}

// Lays the tile's slots out, 32 at a time. Every warp runs through all of them.
class SlotPlacer {
 public:
  NEP_DEVICE explicit SlotPlacer(const Tile& tile) : tile_(tile), next_pair_(tile.first_pair) {}

  NEP_DEVICE Slot place(const SlotOfThread& own, bool stores) {
    const SlotCount count = own.exists ? count_of(tile_, own.u, own.a) : SlotCount{};
    const bool is_angular = count.angular_pairs > 0;
    const int first_pair = take_places(count.pairs, next_pair_);
    const AngularPlace place = place_angular(count.angular_pairs);
    const Slot slot{first_pair, count.pairs, count.angular_pairs, is_angular ? place.slot : -1};
    const BuiltFrame& built = tile_.entry.built;
    if (stores && own.exists) {
      global(built.slots)[tile_.slot_number(own.u, own.a)] = slot;
    }
    if (stores && is_angular) {
      global(built.angular_slots)[tile_.first_angular_slot + place.slot] = {
          first_pair, count.angular_pairs, place.pairs_before, short(own.a),
          short(tile_.type_of_local[own.u])};
    }
    return slot;
  }

 private:
  struct AngularPlace {
    int slot, pairs_before;
  };

  // The 32 are sorted from the longest down, as teams that share a warp wait for their longest.
  NEP_DEVICE AngularPlace place_angular(int pairs) {
    const unsigned with_pairs = __ballot_sync(all_lanes, int(pairs > 0));
    const int key = pairs * warp_size + lane();
    AngularPlace place{angular_slots_, angular_pairs_};
    NEP_UNROLL(8)
    for (int source = 0; source < warp_size; ++source) {
      if (const int other = from_lane(key, source); other > key) {
        ++place.slot;
        place.pairs_before += int(unsigned(other) / warp_size);
      }
    }
    angular_slots_ += __popc(with_pairs);
    angular_pairs_ += warp_sum(pairs);
    return place;
  }

  const Tile& tile_;
  int next_pair_;
  int angular_pairs_ = 0, angular_slots_ = 0;
};

// Gives the tile its ranges, by one warp. Their order within the frame may change from run to run;
// no result depends on it.
NEP_DEVICE void reserve_ranges(const Context& context, const Tile& tile) {
  int neighbours = 0;
  int angular_slots = 0;
  for (int u = 0; lane() < tile.atoms.count && u < tile.frame_types; ++u) {
    const SlotCount count = count_of(tile, u, lane());
    neighbours += count.pairs;
    angular_slots += count.angular_pairs > 0 ? 1 : 0;
  }
  PairCounts& counts = global(context.work->pair_counts)[tile.entry_number];
  int most = neighbours;
  for (int step = 1; step < max_tile_atoms; step *= 2) {
    const int other = from_lane(most, lane() ^ step);
    most = other > most ? other : most;
  }
  const int pairs = warp_sum(neighbours);
  angular_slots = warp_sum(angular_slots);
  if (lane() == 0) {
    FrameTile& stored = global(tile.frame->tiles)[tile.number - tile.entry.first_tile];
    stored.first_pair = int(atomicAdd(&counts.pairs, pairs));
    stored.pairs = pairs;
    atomicMax(&counts.most_neighbours, most);
    stored.first_angular_slot = int(atomicAdd(&counts.angular_slots, angular_slots));
    stored.angular_slots = angular_slots;
  }
}

NEP_DEVICE void search_tile(const Context& context, const Tile& tile, bool counting) {
  constexpr int most_prefetched = 512;  // atoms; in so small a frame each is a candidate
  NEP_UNROLL(1)
  for (int i = 2 * int(threadIdx.x); tile.entry.atoms <= most_prefetched && i < tile.entry.atoms;
       i += 2 * search_threads) {
    prefetch_sector<Cache::l1>(global(tile.frame)->binned + i);
  }
  SlotPlacer placer(tile);
  NEP_UNROLL(1)
  for (int first = 0; first < tile.frame_types * tile.atoms.count; first += warp_size) {
    const bool is_this_warps = first % search_threads + lane() == int(threadIdx.x);
    const SlotOfThread own(tile, first + lane());
    const Slot slot = counting ? Slot{} : placer.place(own, is_this_warps);
    if (is_this_warps && own.exists) {
      search(context, tile, own, slot, counting);
    }
  }
  if (counting) {
    __syncthreads();
    if (threadIdx.x < warp_size) {
      reserve_ranges(context, tile);
    }
  }
}

__global__ void __launch_bounds__(search_threads, 10)
    pairs_kernel(const __grid_constant__ Context context, bool counting) {
  for (BlockTiles<Describe::anew> tiles; const Tile* const tile = tiles.next(context);) {
    if (counting || tile->entry.to_build) {
      search_tile(context, *tile, counting);
    }
  }
}

cudaError_t start_pairs(const Launch& launch, const Context& context, bool counting) {
  return start(pairs_kernel, launch.stream, launch.blocks, search_threads, tile_header_bytes,
               context, counting);
}

}  // namespace

cudaError_t count_pairs(const Launch& launch, const Context& context) {
  return start_pairs(launch, context, true);
}

cudaError_t build_pairs(const Launch& launch, const Context& context) {
  return start_pairs(launch, context, false);
}

}  // namespace nep::cuda
