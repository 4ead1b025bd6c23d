// Energy, forces and virial. This kernel is the plainest, and the others follow its pattern: a
// warp takes an atom, and each phase spreads one index over the lanes.
#include "kernels/cuda/warp.cuh"
#include "kernels/math/neuron.hpp"
#include "kernels/math/radial_basis.hpp"

namespace nep::cuda {
namespace {

// A warp's shared memory, as offsets in floats.
struct ForwardMemory {
  int sums, dU_ds, inputs, dU_dz, dU_dq, dU_dM, size;

  NEP_HD explicit ForwardMemory(const Shape& shape)
      : sums(0),
        dU_ds(sums + shape.angular.functions * sum_step(shape.harmonics())),
        inputs(dU_ds + shape.angular.functions * sum_step(shape.harmonics())),
        dU_dz(inputs + shape.descriptors + 1),
        dU_dq(dU_dz + shape.neurons),
        dU_dM(dU_dq + shape.descriptors),
        size(dU_dM + shape.angular.basis * shape.harmonics() + shape.radial.basis) {}
};

template <int L>
class ForwardPass {
 public:
  __device__ ForwardPass(const Context& context, const Atom& atom)
      : context_(context),
        model_(context.model),
        shape_(context.model.shape),
        atom_(atom),
        at_(shape_),
        memory_(warp_memory(at_.size)) {}

  __device__ void run() {
    find_inputs();
    float energy = run_network();
    through_invariants();
    for_each_slot(atom_, [&](const Slot& slot, std::size_t /*index*/, int u) { pull(slot, u); });

    const Vec3<float> own{warp_sum(own_force_.x), warp_sum(own_force_.y), warp_sum(own_force_.z)};
    if (lane() == 0) {
      add_force(atom_.index, own);
    }
    energy = warp_sum(in_range_ ? energy : NAN);
    float* const totals = atom_.row + AtomRow(shape_).totals;
    static_for<0, virial_size>([&](int i) { virial_[i] = warp_sum(virial_[i]); });
    if (lane() == 0) {
      totals[0] = energy + model_.parameters[shape_.energy_offset(atom_.type)];
      static_for<0, virial_size>([&](int i) { totals[1 + i] = virial_[i]; });
    }
  }

 private:
  static constexpr int harmonics = harmonic_count(L);
  static constexpr int step = sum_step(harmonics);

  __device__ void find_inputs() const {
    float* const sums = memory_ + at_.sums;
    float* const inputs = memory_ + at_.inputs;
    each_in_warp(shape_.angular.functions * step, [&](int i) { sums[i] = 0; });
    each_in_warp(shape_.radial.functions, [&](int n) { inputs[n] = 0; });
    for_each_slot(atom_, [&](const Slot& slot, std::size_t index, int u) {
      add_radial_descriptors(model_, atom_.type, u,
                             atom_.built.radial_moments + index * shape_.radial.basis, inputs);
      if (slot.angular_pairs > 0) {
        add_sums<harmonics>(model_, atom_.type, u, moments_of(atom_, slot, shape_), sums);
      }
    });
    each_in_warp(shape_.angular.functions, [&](int n) {
      invariants<L>(
          shape_.extras, [&](int m) { return sums[n * step + m]; },
          [&](int row, float q) { inputs[shape_.angular_descriptor(row, n)] = q; });
    });
    const int first = atom_.type * shape_.descriptor_width();
    each_in_warp(shape_.descriptors + 1, [&](int d) {
      inputs[d] = d < shape_.descriptors
                      ? (inputs[d] - model_.mean[first + d]) * model_.scale[first + d]
                      : 1;
      atom_.row[AtomRow(shape_).inputs + d] = inputs[d];
    });
  }

  // Returns this lane's part of the energy.
  __device__ float run_network() const {
    const float* const w1 = model_.parameters + shape_.output_weights(atom_.type);
    float energy = 0;
    each_in_warp(shape_.neurons, [&](int h) {
      const float value = activation(
          weighted_inputs(model_, atom_.type, h, memory_ + at_.inputs, shape_.descriptors + 1));
      atom_.row[AtomRow(shape_).hidden + h] = value;
      memory_[at_.dU_dz + h] = neuron_slope(w1[h], value);
      energy += w1[h] * value;
    });
    through_transposed_weights(model_, atom_.type, memory_ + at_.dU_dz, memory_ + at_.dU_dq);
    return energy;
  }

  __device__ void through_invariants() const {
    const float* const sums = memory_ + at_.sums;
    const float* const dU_dq = memory_ + at_.dU_dq;
    float* const dU_ds = memory_ + at_.dU_ds;
    each_in_warp(shape_.angular.functions, [&](int n) {
      invariants_adjoint<L>(
          shape_.extras, [&](int m) { return sums[n * step + m]; },
          [&](int row) { return dU_dq[shape_.angular_descriptor(row, n)]; }, dU_ds + n * step);
    });
    const AtomRow row(shape_);
    each_in_warp(shape_.descriptors, [&](int d) { atom_.row[row.dU_dq + d] = dU_dq[d]; });
    each_in_warp(shape_.angular.functions * harmonics, [&](int i) {
      atom_.row[row.sums + i] = sums[i / harmonics * step + i % harmonics];
      atom_.row[row.dU_ds + i] = dU_ds[i / harmonics * step + i % harmonics];
    });
  }

  // dU/dA as [k][harmonic], then dU/dR.
  __device__ void find_moment_slopes(const Slot& slot, int u, float* dU_dA, float* dU_dR) const {
    const auto through_c = [&](const Expansion& expansion, int first, int k, const float* slopes,
                               int slope_step) {
      const float* const c = model_.parameters + first + k * expansion.width();
      float sum = 0;
      for (int n = 0; n < expansion.functions; ++n) {
        sum += c[n] * slopes[n * slope_step];
      }
      return sum;
    };
    each_in_warp(slot.angular_pairs > 0 ? shape_.angular.basis * harmonics : 0, [&](int i) {
      dU_dA[i] = through_c(shape_.angular, shape_.angular_c(atom_.type, u), i / harmonics,
                           memory_ + at_.dU_ds + i % harmonics, step);
    });
    each_in_warp(shape_.radial.basis, [&](int k) {
      dU_dR[k] =
          through_c(shape_.radial, shape_.radial_c(atom_.type, u), k, memory_ + at_.dU_dq, 1);
    });
  }

  // Adds to `along`, and returns the gradient in the unit vector.
  __device__ Vec3<float> angular_pull(const PairGeometry<float>& pair, float inverse_cutoff,
                                      const float* dU_dA, float& along) const {
    const Harmonics<L, float> y(pair.unit);
    float dU_dY[harmonics] = {};
    radial_basis(basis_seed(pair.length, inverse_cutoff), shape_.angular.basis,
                 [&](int k, float f, float df) {
                   float dU_df = 0;
                   y.for_each([&](int m, float value) {
                     dU_dY[m] += dU_dA[k * harmonics + m] * f;
                     dU_df += dU_dA[k * harmonics + m] * value;
                   });
                   along += dU_df * df;
                 });
    return y.gradient(dU_dY);
  }

  __device__ void pull(const Slot& slot, int u) {
    float* const dU_dA = memory_ + at_.dU_dM;
    float* const dU_dR = dU_dA + shape_.angular.basis * harmonics;
    find_moment_slopes(slot, u, dU_dA, dU_dR);
    const Cutoffs cutoffs = context_.cutoffs[atom_.type * shape_.types + u];
    each_in_warp(slot.pairs, [&](int p) {
      const DevicePair stored = atom_.built.pairs[slot.first_pair + p];
      const PairGeometry<float> pair = pair_geometry(stored.d);
      float along = 0;
      radial_basis(basis_seed(pair.length, cutoffs.inverse_radial), shape_.radial.basis,
                   [&](int k, float /*f*/, float df) { along += dU_dR[k] * df; });
      Vec3<float> dU_du{};
      if (p < slot.angular_pairs) {
        dU_du = angular_pull(pair, cutoffs.inverse_angular, dU_dA, along);
      }
      const Vec3<float> pull = pair_pull(pair, along, dU_du);
      own_force_ = own_force_ + pull;
      add_force(stored.other, pull * -1.F);
      add_virial(stored.d, pull, virial_);
    });
  }

  __device__ void add_force(int atom, const Vec3<float>& force) {
    unsigned long long* const sum =
        context_.work->fixed_forces + 4 * std::size_t(atom_.frame_start + atom);
    const bool x = add_fixed(sum, force.x * force_scale);
    const bool y = add_fixed(sum + 1, force.y * force_scale);
    const bool z = add_fixed(sum + 2, force.z * force_scale);
    in_range_ = in_range_ && x && y && z;
  }

  const Context& context_;
  const ModelView& model_;
  const Shape& shape_;
  const Atom& atom_;
  const ForwardMemory at_;
  float* const memory_;
  // This lane's part.
  Vec3<float> own_force_{};
  float virial_[virial_size] = {};
  bool in_range_ = true;  // a force that overflows makes the energy NaN
};

template <int L>
__global__ void __launch_bounds__(block_threads, 1)
    forward_kernel(const __grid_constant__ Context context) {
  for_each_atom(context, [&](const Atom& atom) { ForwardPass<L>(context, atom).run(); });
}

__global__ void transpose_kernel(const ModelView model, float* transposed) {
  const Shape& shape = model.shape;
  const int width = padded(shape.descriptors);
  for (int i = int(blockIdx.x * blockDim.x + threadIdx.x); i < shape.types * shape.neurons * width;
       i += int(gridDim.x * blockDim.x)) {
    const int d = i % width;
    const int h = i / width % shape.neurons;
    const int t = i / width / shape.neurons;
    transposed[i] = d < shape.descriptors
                        ? model.parameters[shape.weights(t) + d * shape.neuron_width() + h] *
                              model.scale[t * shape.descriptor_width() + d]
                        : 0;
  }
}

}  // namespace

cudaError_t transpose_weights(const Launch& launch, const Context& context, float* transposed) {
  const Shape& shape = context.model.shape;
  const int count = shape.types * shape.neurons * padded(shape.descriptors);
  return start(transpose_kernel, launch.stream, std::min(launch.blocks, count / block_threads + 1),
               block_threads, 0, context.model, transposed);
}

cudaError_t forward(const Launch& launch, const Context& context) {
  cudaError_t status = cudaErrorInvalidValue;
  with_constant<1, max_l>(context.model.shape.l_max, [&](auto l) {
    status = start_warps(forward_kernel<decltype(l)::value>, launch,
                         ForwardMemory(context.model.shape).size, context);
  });
  return status;
}

}  // namespace nep::cuda
