// Each atom's pairs, from its frame's bins. A frame is counted once, when it is loaded, and can
// then be built any number of times, always to the same bits.
#include "kernels/cuda/warp.cuh"

namespace nep::cuda {
namespace {

// Until the pairs are sorted, the top bits of DevicePair::other hold twice the neighbour's local
// type, plus 1 if the pair is only radial.
constexpr unsigned key_shift = 24;

// Gives the lanes that have something consecutive places from `count` on, and moves `count` past.
__device__ int take_place(bool wanted, int& count) {
  const unsigned takers = __ballot_sync(all_lanes, int(wanted));
  const int place = count + __popc(takers & ((1U << unsigned(lane())) - 1));
  count += __popc(takers);
  return place;
}

// The bins around an atom, counted through the periodic images.
class BinsInReach {
 public:
  __device__ BinsInReach(const DeviceFrame& frame, const Vec3<double>& centre)
      : frame_(frame), centre_(centre) {
    static_for<0, 3>([&](int a) {
      const BinAxis& axis = frame.axes[a];
      const double coordinate = dot(axis.per_angstrom, centre);
      low_[a] = int(floor(coordinate - axis.reach));
      span_[a] = int(floor(coordinate + axis.reach)) + 1 - low_[a];
    });
  }

  __device__ int count() const { return span_[0] * span_[1] * span_[2]; }

  struct Bin {
    int first, end;
    Vec3<double> centre;  // the atom, less the shift of this bin's image
  };
  // Explicit fma() keeps the compiler from rounding differently in the counting and the building.
  __device__ Bin operator[](int number) const {
    Vec3<double> centre = centre_;
    int index = 0;
    static_for<0, 3>([&](int a) {
      const BinAxis& axis = frame_.axes[a];
      const int bin = low_[a] + number % span_[a];
      const int back = bin < 0 ? (axis.bins - 1 - bin) / axis.bins : -(bin / axis.bins);
      number /= span_[a];
      index = axis.index_with(index, bin + back * axis.bins);
      centre = {fma(axis.edge.x, double(back), centre.x), fma(axis.edge.y, double(back), centre.y),
                fma(axis.edge.z, double(back), centre.z)};
    });
    return {frame_.first_in_bin[index], frame_.first_in_bin[index + 1], centre};
  }

 private:
  const DeviceFrame& frame_;
  Vec3<double> centre_;
  int low_[3] = {}, span_[3] = {};
};

// Each lane takes a bin. All lanes call visit(whether this lane has a pair, that pair) together.
template <class Visit>
__device__ void for_each_neighbour(const Context& context, const Atom& atom, Visit visit) {
  const DeviceFrame& frame = atom.frame;
  const Cutoffs* const cutoffs = context.cutoffs + atom.type * context.model.shape.types;
  const BinsInReach bins(frame, frame.binned[frame.binned_place[atom.index]].position);
  for (int number = lane(); number - lane() < bins.count(); number += warp_size) {
    const BinsInReach::Bin bin = number < bins.count() ? bins[number] : BinsInReach::Bin{};
    for (int p = bin.first; __ballot_sync(all_lanes, int(p < bin.end)) != 0; ++p) {
      const BinnedAtom other = frame.binned[p < bin.end ? p : 0];
      const Vec3<double> exact = other.position - bin.centre;
      const Vec3<float> d{float(exact.x), float(exact.y), float(exact.z)};
      const float squared = fmaf(d.x, d.x, fmaf(d.y, d.y, d.z * d.z));
      const Cutoffs cutoff = cutoffs[frame.type[other.local_type]];
      const unsigned key = 2 * other.local_type + (squared < cutoff.angular_squared ? 0 : 1);
      visit(p < bin.end && squared > 0 && squared < cutoff.radial_squared,
            DevicePair{d, int(key << key_shift | unsigned(other.atom))});
    }
  }
}

__device__ unsigned key_of(const DevicePair& pair) { return unsigned(pair.other) >> key_shift; }

__global__ void count_pairs_kernel(const __grid_constant__ Context context) {
  for_each_atom(context, [&](const Atom& atom) {
    int pairs = 0;
    int angular_pairs = 0;
    for_each_neighbour(context, atom, [&](bool found, const DevicePair& pair) {
      pairs += found ? 1 : 0;
      angular_pairs += found && key_of(pair) % 2 == 0 ? 1 : 0;
    });
    pairs = warp_sum(pairs);
    angular_pairs = warp_sum(angular_pairs);
    if (lane() == 0) {
      // The order of the atoms' ranges may change from run to run; no result depends on it.
      PairCounts& counts = context.work->pair_counts[atom.entry];
      const int slots = angular_pairs < atom.frame.types ? angular_pairs : atom.frame.types;
      atom.frame.starts[atom.index] = {int(atomicAdd(&counts.pairs, pairs)),
                                       int(atomicAdd(&counts.angular_slots, slots))};
      atomicMax(&counts.most_neighbours, pairs);
    }
  });
}

__global__ void build_pairs_kernel(const __grid_constant__ Context context) {
  const Work& work = *context.work;
  const std::size_t warp = (blockIdx.x * blockDim.x + threadIdx.x) / warp_size;
  DevicePair* const unsorted = work.unsorted_pairs + warp * work.most_neighbours;
  for_each_atom_to_build(context, [&](const Atom& atom) {
    int count = 0;
    for_each_neighbour(context, atom, [&](bool found, const DevicePair& pair) {
      if (const int place = take_place(found, count); found) {
        unsorted[place] = pair;
      }
    });
    __syncwarp();

    AtomStart next = atom.frame.starts[atom.index];
    const auto append = [&](unsigned key) {
      const int before = next.pair;
      for (int p = lane(); p - lane() < count; p += warp_size) {
        const DevicePair pair = unsorted[p < count ? p : 0];
        const bool matches = p < count && key_of(pair) == key;
        if (const int place = take_place(matches, next.pair); matches) {
          atom.built.pairs[place] = {pair.d, pair.other & ((1 << key_shift) - 1)};
        }
      }
      return next.pair - before;
    };
    for (int local = 0; local < atom.frame.types; ++local) {
      const int first = next.pair;
      const int angular = append(2 * local);
      const int pairs = angular + append(2 * local + 1);
      if (lane() == 0) {
        atom.built.slots[atom.slot_index(local)] = {first, pairs, angular,
                                                    angular > 0 ? next.moments : 0};
      }
      next.moments += angular > 0 ? 1 : 0;
    }
  });
}

}  // namespace

cudaError_t count_pairs(const Launch& launch, const Context& context) {
  return start(count_pairs_kernel, launch.stream, launch.blocks, launch.warps_per_block * warp_size,
               0, context);
}

cudaError_t build_pairs(const Launch& launch, const Context& context) {
  return start(build_pairs_kernel, launch.stream, launch.blocks, launch.warps_per_block * warp_size,
               0, context);
}

}  // namespace nep::cuda
