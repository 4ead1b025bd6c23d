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

NEP_HD void set_seed(AngularBlock& block, Pack inverse_cutoff) {
  const BasisSeed<Pack> seed = basis_seed(*packs(block.length), inverse_cutoff);
  std::memcpy(&block.seed, &seed, sizeof seed);
}

NEP_HD BasisSeed<Pack> seed_of(const AngularBlock& block) {
  const BasisSeed<float[lanes]>& seed = block.seed;
  return {*packs(seed.x), *packs(seed.x_slope), *packs(seed.envelope), *packs(seed.envelope_slope)};
}

// The basis of each pair, as [k][pair]. It is zero from `count` to the end of that pack of k.
struct BasisTable {
  Pack value[padded(max_basis)];
  Pack slope[padded(max_basis)];

  NEP_HD BasisTable(const BasisSeed<Pack>& seed, int count) {
    const int last_pack = (count - 1) / lanes * lanes;
    static_for<1, lanes>([&](int k) { value[last_pack + k] = slope[last_pack + k] = Pack{}; });
    radial_basis(seed, count, [&](int k, Pack f, Pack df) {
      value[k] = f;
      slope[k] = df;
    });
  }
};

// A thread's virial, lane by lane, between two visits to the sums in double.
struct VirialSum {
  Pack part[virial_size] = {};

  NEP_HD void add(const PairGeometry<Pack>& pair, const Vec3<Pack>& pull) {
    add_virial(pair.unit * pair.length, pull, part);
  }

  NEP_HD void move_to(double* total) {
    for (int i = 0; i < virial_size; ++i) {
      total[i] += sum_of_lanes(part[i]);
      part[i] = Pack{};
    }
  }
};

}  // namespace nep::cpu::NEP_ISA
