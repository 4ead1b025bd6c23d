// Formulas on the eight pairs of a block, one in each lane.
#pragma once

#include "kernels/cpu/kernels.hpp"
#include "kernels/cpu/pack.hpp"
#include "kernels/math/radial_basis.hpp"

namespace nep::cpu::NEP_ISA {

NEP_HD PairGeometry<Pack> geometry_of(const PairBlock& block) {
  return {{*packs(block.x), *packs(block.y), *packs(block.z)}, *packs(block.length)};
}

NEP_HD void normalize(PairBlock& block) {
  const auto [unit, length] = pair_geometry(geometry_of(block).unit);
  *packs(block.x) = unit.x;
  *packs(block.y) = unit.y;
  *packs(block.z) = unit.z;
  *packs(block.length) = length;
}

NEP_HD void set_seed(const PairBlock& block, Pack inverse_cutoff, BlockSeed& stored) {
  const BasisSeed<Pack> seed = basis_seed(*packs(block.length), inverse_cutoff);
  std::memcpy(&stored, &seed, sizeof seed);
}

NEP_HD BasisSeed<Pack> seed_of(const BlockSeed& seed) {
  return {*packs(seed.x), *packs(seed.x_slope), *packs(seed.envelope), *packs(seed.envelope_slope)};
}

// The basis of each pair, as [k][pair].
struct BasisTable {
  Pack value[padded(max_basis)];
  Pack slope[padded(max_basis)];

  NEP_HD BasisTable(const BasisSeed<Pack>& seed, int count) {
    radial_basis(seed, count, [&](int k, Pack f, Pack df) {
      value[k] = f;
      slope[k] = df;
    });
  }
};

inline constexpr int blocks_ahead = 8;  // how far a pass over the pairs prefetches

// Adds the forces and the virial of unordered pairs, whose pulls come from pulls_of(block).
template <class Block, class Pulls>
NEP_KERNEL void add_pulls(const Block* all, Range blocks, Accumulators& out, Pulls pulls_of) {
  constexpr int blocks_in_a_float_sum = 64;
  Quad* const forces = quads(out.forces);
  for (int first = blocks.first; first < blocks.end; first += blocks_in_a_float_sum) {
    Pack virial[virial_size] = {};
    const Block* const end = all + smaller(first + blocks_in_a_float_sum, blocks.end);
    for (const Block* block = all + first; block != end; ++block) {
      prefetch(block + blocks_ahead, sizeof(Block));
      const Vec3<Pack> pull = pulls_of(*block);
      const PairGeometry<Pack> pair = geometry_of(*block);
      add_virial(pair.unit * pair.length, pull, virial);
      for_each_vector(pull, [&](int p, Quad vector) {
        forces[block->own_slot[p]] += vector;
        forces[block->other_slot[p]] -= vector;
      });
    }
    static_for<0, virial_size>([&](int i) { out.virial[i] += sum_of_lanes(virial[i]); });
  }
}

}  // namespace nep::cpu::NEP_ISA
