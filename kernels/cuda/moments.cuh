// Sums a slot's pairs into its moments, or into their tangents.
#pragma once

#include "kernels/cuda/warp.cuh"
#include "kernels/math/radial_basis.hpp"

namespace nep::cuda {

// Angular pairs wait in shared memory, so that the lanes can turn from pairs to moments.
struct PairStage {
  static constexpr int pairs = 16;

  NEP_HD static int step(const Shape& shape) {
    return (2 * shape.harmonics() + 2 * shape.angular.basis) | 1;
  }
  NEP_HD static int size(const Shape& shape) { return pairs * step(shape); }
};

// For the moments themselves.
struct NoTangent {};

// `change(pair)` gives the tangent of a pair's vector, unless it is NoTangent.
template <int L, class Change>
class SlotSum {
 public:
  __device__ SlotSum(const Context& context, const Atom& atom, const Slot& slot, int u,
                     Change change)
      : shape_(context.model.shape),
        pairs_(atom.built.pairs + slot.first_pair),
        slot_(slot),
        cutoffs_(context.cutoffs[atom.type * shape_.types + u]),
        change_(change) {}

  // out[k]
  __device__ void radial(float* out) const {
    for (int first = 0; first < slot_.pairs; first += warp_size) {
      const bool used = first + lane() < slot_.pairs;
      const DevicePair stored = pairs_[used ? first + lane() : 0];
      const PairGeometry<float> pair = pair_geometry(stored.d);
      float stretch = 0;
      if constexpr (is_tangent) {
        stretch = dot(pair.unit, change_(stored));
      }
      radial_basis(basis_seed(pair.length, cutoffs_.inverse_radial), shape_.radial.basis,
                   [&](int k, float f, float df) {
                     const float sum = warp_sum(!used ? 0 : is_tangent ? df * stretch : f);
                     if (lane() == 0) {
                       out[k] = first == 0 ? sum : out[k] + sum;
                     }
                   });
    }
    __syncwarp();
  }

  // out[k][harmonic]
  __device__ void angular(float* stage, float* out) const {
    const int basis = shape_.angular.basis;
    const int step = PairStage::step(shape_);
    for (int first = 0; first < slot_.angular_pairs; first += PairStage::pairs) {
      const int left = slot_.angular_pairs - first;
      const int count = left < PairStage::pairs ? left : PairStage::pairs;
      each_in_warp(count, [&](int p) { stage_pair(pairs_[first + p], stage + p * step); });
      each_in_warp(basis * harmonics, [&](int i) {
        const float* y = stage + i % harmonics;
        const float* f = stage + 2 * harmonics + i / harmonics;
        float sum = first == 0 ? 0 : out[i];
        for (int p = 0; p < count; ++p, y += step, f += step) {
          sum += is_tangent ? f[0] * y[harmonics] + f[basis] * y[0] : f[0] * y[0];
        }
        out[i] = sum;
      });
    }
  }

 private:
  static constexpr int harmonics = harmonic_count(L);
  static constexpr bool is_tangent = !std::is_same_v<Change, NoTangent>;

  // The row holds Y, its tangent, f and its tangent.
  __device__ void stage_pair(const DevicePair& stored, float* row) const {
    const PairGeometry<float> pair = pair_geometry(stored.d);
    float stretch = 0;
    if constexpr (is_tangent) {
      const Vec3<float> change = change_(stored);
      stretch = dot(pair.unit, change);
      Harmonics<L, Dual<float>>(turning_unit(pair, change)).for_each([&](int m, Dual<float> y) {
        row[m] = y.value;
        row[harmonics + m] = y.tangent;
      });
    } else {
      Harmonics<L, float>(pair.unit).for_each([&](int m, float y) { row[m] = y; });
    }
    const int basis = shape_.angular.basis;
    radial_basis(basis_seed(pair.length, cutoffs_.inverse_angular), basis,
                 [&](int k, float f, float df) {
                   row[2 * harmonics + k] = f;
                   row[2 * harmonics + basis + k] = df * stretch;
                 });
  }

  const Shape& shape_;
  const DevicePair* pairs_;
  Slot slot_;
  Cutoffs cutoffs_;
  Change change_;
};

}  // namespace nep::cuda
