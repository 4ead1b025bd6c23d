// The geometry of an ordered pair, d = r_j - r_i. With its pull p = dE/dd: F_i += p, F_j -= p,
// and the virial loses d (x) p.
#pragma once

#include "kernels/math/dual.hpp"

namespace nep {

inline constexpr int virial_size = 6;  // xx yy zz xy yz zx

template <class R>
struct PairGeometry {
  Vec3<R> unit;
  R length;  // angstrom
};

template <class R>
NEP_HD PairGeometry<R> pair_geometry(const Vec3<R>& d) {
#ifdef __CUDA_ARCH__
  float inverse = dot(d, d);
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(inverse));
  return {d * inverse, dot(d, d) * inverse};
#else
  const R length = square_root(dot(d, d));
  return {d * (1.F / length), length};
#endif
}

// The pull of an energy with this slope along r and this gradient in the unit vector.
template <class R>
NEP_HD Vec3<R> pair_pull(const PairGeometry<R>& pair, R along, const Vec3<R>& dU_du) {
  const Vec3<R> across = dU_du * quick_inverse(pair.length);
  return across + pair.unit * (along - dot(across, pair.unit));
}

template <class R>
NEP_HD void add_virial(const Vec3<R>& d, const Vec3<R>& pull, R* virial) {
  virial[0] -= d.x * pull.x;
  virial[1] -= d.y * pull.y;
  virial[2] -= d.z * pull.z;
  virial[3] -= d.x * pull.y;
  virial[4] -= d.y * pull.z;
  virial[5] -= d.z * pull.x;
}

// dL/dp, which the tangent pass treats as a change of d. `dL_dF` is dL/dF_i - dL/dF_j.
template <class R>
NEP_HD Vec3<R> pair_tangent(const Vec3<R>& d, const Vec3<R>& dL_dF, const float* dL_dW) {
  return {dL_dF.x - dL_dW[0] * d.x - dL_dW[5] * d.z, dL_dF.y - dL_dW[1] * d.y - dL_dW[3] * d.x,
          dL_dF.z - dL_dW[2] * d.z - dL_dW[4] * d.y};
}

// The unit vector with its change when d changes by `tangent`.
template <class R>
NEP_HD Vec3<Dual<R>> turning_unit(const PairGeometry<R>& pair, const Vec3<R>& tangent) {
  const Vec3<R> turn = (tangent - pair.unit * dot(tangent, pair.unit)) * quick_inverse(pair.length);
  return {{pair.unit.x, turn.x}, {pair.unit.y, turn.y}, {pair.unit.z, turn.z}};
}

}  // namespace nep
