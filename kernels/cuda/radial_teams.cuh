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
  NEP_DEVICE RadialTeam(const Context& context, const Tile& tile, int number)
      : exists_(number < tile.frame_types * tile.atoms.count),
        u_(exists_ ? tile.atoms.quotient(number) : 0),
        a_(exists_ ? number - u_ * tile.atoms.count : 0),
        slot_(tile.slot(u_, a_)),
        pairs_(tile.frame_pairs() + slot_.first_pair),
        inverse_cutoff_(
            context.cutoffs[tile.type[a_] * context.model.shape.types + tile.type_of_local[u_]]
                .inverse_radial) {}

  NEP_DEVICE int u() const { return u_; }
  NEP_DEVICE int a() const { return a_; }
  NEP_DEVICE bool leads() const { return exists_ && member() == 0; }

  // Calls body(pair, its geometry, its basis seed) for this lane's share.
  template <class Body>
  NEP_DEVICE void for_each_pair(Body body) const {
    int left = (exists_ ? slot_.pairs : 0) - member();
    if (left <= 0) {
      return;
    }
    // The next pair is loaded while the present one is worked on.
    const DevicePair* place = pairs_ + member();
    DevicePair next = *place;
    NEP_UNROLL(2)
    do {
      const DevicePair pair = next;
      left -= size;
      place += size;
      if (left > 0) {
        next = *place;
      }
      const PairGeometry<float> geometry = pair_geometry(pair.d);
      body(pair, geometry, basis_seed(geometry.length, inverse_cutoff_));
    } while (left > 0);
  }

  // Every member gets the same sum.
  static NEP_DEVICE float sum(float value) { return warp_sum<size>(value); }

 private:
  static NEP_DEVICE int member() { return int(threadIdx.x % size); }

  bool exists_;
  int u_, a_;
  Slot slot_;
  const DevicePair* pairs_;
  float inverse_cutoff_;
};

// Calls body(team, size of the unrolled basis) for each slot of the tile, in whole warps.
template <class Sizes, class Body>
NEP_DEVICE void for_each_radial_team(const Context& context, const Tile& tile, Body body) {
  const int threads = tile.frame_types * tile.atoms.count * RadialTeam::size;
  with_size(context.model.shape.radial.basis, typename Sizes::Bases{}, [&](auto basis) {
    each(whole_warps(threads), [&](int i) {
      body(RadialTeam(context, tile, int(unsigned(i) / RadialTeam::size)), basis);
    });
  });
}

}  // namespace nep::cuda
