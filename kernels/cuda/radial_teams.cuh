// A few lanes share a slot's pairs, for the radial terms. These are too cheap for a flat list of
// pairs, whose results would each have to find their slot.
#pragma once

#include "kernels/cuda/tile.cuh"
#include "kernels/math/radial_basis.hpp"

namespace nep::cuda {

class RadialTeam {
 public:
  static constexpr int size = 4;

  // Past the tile's last slot a team has no pairs and no leader, but keeps in step with its warp.
  __device__ RadialTeam(const Context& context, const Tile& tile, int number)
      : exists_(number < tile.frame_types * tile.atoms.count),
        u_(exists_ ? tile.atoms.quotient(number) : 0),
        a_(exists_ ? number - u_ * tile.atoms.count : 0),
        slot_(tile.slot(u_, a_)),
        pairs_(tile.frame_pairs() + slot_.first_pair),
        inverse_cutoff_(
            context.cutoffs[tile.type[a_] * context.model.shape.types + tile.type_of_local[u_]]
                .inverse_radial) {}

  __device__ int u() const { return u_; }
  __device__ int a() const { return a_; }
  __device__ bool leads() const { return exists_ && member() == 0; }

  // Calls body(pair, its geometry, its basis seed) for this lane's share.
  template <class Body>
  __device__ void for_each_pair(Body body) const {
    const int count = exists_ ? slot_.pairs : 0;
    if (member() >= count) {
      return;
    }
    DevicePair next = pairs_[member()];
    NEP_UNROLL(1)
    for (int p = member(); p < count;) {
      const DevicePair pair = next;
      p += size;
      if (p < count) {
        next = pairs_[p];
      }
      const PairGeometry<float> geometry = pair_geometry(pair.d);
      body(pair, geometry, basis_seed(geometry.length, inverse_cutoff_));
    }
  }

  // Every member gets the same sum.
  __device__ static float sum(float value) {
    value += __shfl_xor_sync(all_lanes, value, 2);
    return value + __shfl_xor_sync(all_lanes, value, 1);
  }

 private:
  __device__ static int member() { return int(threadIdx.x % size); }

  bool exists_;
  int u_, a_;
  Slot slot_;
  const DevicePair* pairs_;
  float inverse_cutoff_;
};

// Calls body(team, size of the unrolled basis) for each slot of the tile, in whole warps.
template <class Body>
__device__ void for_each_radial_team(const Context& context, const Tile& tile, Body body) {
  const int threads = tile.frame_types * tile.atoms.count * RadialTeam::size;
  each((threads + warp_size - 1) / warp_size * warp_size, [&](int i) {
    const RadialTeam team(context, tile, i / RadialTeam::size);
    with_size<max_basis>(context.model.shape.radial.basis, BasisSizes{},
                         [&](auto basis) { body(team, basis); });
  });
}

}  // namespace nep::cuda
