// Formulas on the eight pairs of a block, one in each lane.
#pragma once

#include "kernels/cpu/kernels.hpp"
#include "kernels/cpu/pack.hpp"
#include "kernels/math/radial_basis.hpp"

namespace nep::cpu::NEP_ISA {

NEP_HD PairGeometry<Pack> geometry_of(const PairBlock& block) {
  return {{*packs(block.x), *packs(block.y), *packs(block.z)}, *packs(block.length)};
}

// The basis of each pair, as [k][pair]. It is zero from `count` to the end of that pack of k.
struct BasisTable {
  Pack value[padded(max_basis)];
  Pack slope[padded(max_basis)];

  NEP_HD BasisTable(Pack length, Pack inverse_cutoff, int count) {
    const int last_pack = (count - 1) / lanes * lanes;
    static_for<1, lanes>([&](int k) { value[last_pack + k] = slope[last_pack + k] = Pack{}; });
    radial_basis(length, inverse_cutoff, count, [&](int k, Pack f, Pack df) {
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
