// The gradient: a tangent pass and a reverse pass for each atom, then the network's outer products.
#include "kernels/cuda/moments.cuh"
#include "kernels/math/neuron.hpp"

namespace nep::cuda {
namespace {

// Adds to the gradient, and counts an overflow.
class GradientSum {
 public:
  __device__ explicit GradientSum(const Context& context)
      : sums_(context.fixed_sums),
        overflows_(sums_ + fixed_sum_count(context.model.shape) - 1),
        scale_(present_batch(*context.work).fixed_point_scale) {}

  __device__ void add(int parameter, float value) const {
    if (!add_fixed(sums_ + parameter, value * scale_)) {
      atomicAdd(overflows_, 1ULL);
    }
  }

 private:
  unsigned long long* sums_;
  unsigned long long* overflows_;
  float scale_;
};

// A warp's shared memory, as offsets in floats.
struct BackwardMemory {
  int sum_tangents, slopes, input_tangents, dL_dz, dL_dq, moments, stage, size;

  NEP_HD explicit BackwardMemory(const Shape& shape)
      : sum_tangents(0),
        slopes(sum_tangents + shape.angular.functions * sum_step(shape.harmonics())),
        input_tangents(slopes + shape.angular.functions * sum_step(shape.harmonics())),
        dL_dz(input_tangents + shape.descriptors),
        dL_dq(dL_dz + shape.neurons),
        moments(dL_dq + shape.descriptors),
        stage(moments + shape.angular.basis * shape.harmonics() + shape.radial.basis),
        size(stage + PairStage::size(shape)) {}
};

template <int L>
class BackwardPass {
 public:
  __device__ BackwardPass(const Context& context, const Atom& atom)
      : context_(context),
        model_(context.model),
        shape_(context.model.shape),
        atom_(atom),
        row_(shape_),
        at_(shape_),
        memory_(warp_memory(at_.size)),
        gradient_(context) {}

  __device__ void run() const {
    tangent_of_pairs();
    tangent_of_descriptors();
    through_network();

    const float* const dL_dq = memory_ + at_.dL_dq;
    each_in_warp(shape_.angular.functions, [&](int n) {
      const auto dual_slope = [&](int row) {
        const int d = shape_.angular_descriptor(row, n);
        return Dual<float>{atom_.row[row_.dU_dq + d], dL_dq[d]};
      };
      invariants_adjoint<L>(
          shape_.extras, [&](int m) { return dual_sum(n, m); }, dual_slope,
          memory_ + at_.slopes + n * step);
    });
    for_each_slot(atom_, [&](const Slot& slot, std::size_t index, int u) {
      add_c_gradient(slot, u, atom_.built.radial_moments + index * shape_.radial.basis, dL_dq,
                     moments_of(atom_, slot, shape_));
    });
  }

 private:
  static constexpr int harmonics = harmonic_count(L);
  static constexpr int step = sum_step(harmonics);

  __device__ Dual<float> dual_sum(int n, int m) const {
    return {atom_.row[row_.sums + n * harmonics + m], memory_[at_.sum_tangents + n * step + m]};
  }

  // Adds R (x) dU_dq and A (x) the slopes in shared memory, or the same for their tangents.
  __device__ void add_c_gradient(const Slot& slot, int u, const float* radial_moments,
                                 const float* dU_dq, const float* angular_moments) const {
    const Expansion radial = shape_.radial;
    each_in_warp(radial.size(), [&](int i) {
      if (const int n = i % radial.width(); n < radial.functions) {
        gradient_.add(shape_.radial_c(atom_.type, u) + i,
                      radial_moments[i / radial.width()] * dU_dq[n]);
      }
    });
    const Expansion angular = shape_.angular;
    each_in_warp(slot.angular_pairs > 0 ? angular.size() : 0, [&](int i) {
      if (const int n = i % angular.width(); n < angular.functions) {
        const float* const moments = angular_moments + i / angular.width() * harmonics;
        const float* const slopes = memory_ + at_.slopes + n * step;
        float sum = 0;
        for (int m = 0; m < harmonics; ++m) {
          sum += moments[m] * slopes[m];
        }
        gradient_.add(shape_.angular_c(atom_.type, u) + i, sum);
      }
    });
  }

  // Also adds the part of c's gradient that needs only the forward pass's derivatives.
  __device__ void tangent_of_pairs() const {
    float* const sum_tangents = memory_ + at_.sum_tangents;
    float* const input_tangents = memory_ + at_.input_tangents;
    each_in_warp(shape_.angular.functions * harmonics, [&](int i) {
      const int place = i / harmonics * step + i % harmonics;
      sum_tangents[place] = 0;
      memory_[at_.slopes + place] = atom_.row[row_.dU_ds + i];
    });
    each_in_warp(shape_.radial.functions, [&](int n) { input_tangents[n] = 0; });

    const Vec3<float>* const dL_dF = context_.work->dL_dF + atom_.frame_start;
    const Vec3<float> own = dL_dF[atom_.index];
    const float* const dL_dW = context_.work->slopes[atom_.entry].dL_dW;
    const auto change = [=](const DevicePair& pair) {
      return pair_tangent(pair.d, own - dL_dF[pair.other], dL_dW);
    };
    float* const angular = memory_ + at_.moments;
    float* const radial = angular + shape_.angular.basis * harmonics;
    for_each_slot(atom_, [&](const Slot& slot, std::size_t /*index*/, int u) {
      const SlotSum<L, decltype(change)> sum(context_, atom_, slot, u, change);
      sum.radial(radial);
      add_radial_descriptors(model_, atom_.type, u, radial, input_tangents);
      if (slot.angular_pairs > 0) {
        sum.angular(memory_ + at_.stage, angular);
        add_sums<harmonics>(model_, atom_.type, u, angular, sum_tangents);
      }
      add_c_gradient(slot, u, radial, atom_.row + row_.dU_dq, angular);
    });
  }

  __device__ void tangent_of_descriptors() const {
    float* const tangents = memory_ + at_.input_tangents;
    each_in_warp(shape_.angular.functions, [&](int n) {
      invariants<L>(
          shape_.extras, [&](int m) { return dual_sum(n, m); },
          [&](int row, float q) { tangents[shape_.angular_descriptor(row, n)] = q; });
    });
    each_in_warp(shape_.descriptors, [&](int d) {
      tangents[d] *= model_.scale[atom_.type * shape_.descriptor_width() + d];
      atom_.row[row_.input_tangents + d] = tangents[d];
    });
  }

  __device__ void through_network() const {
    const float* const w1 = model_.parameters + shape_.output_weights(atom_.type);
    const float dL_dE = context_.work->slopes[atom_.entry].dL_dE;
    each_in_warp(shape_.neurons, [&](int h) {
      const float value = atom_.row[row_.hidden + h];
      const float z_tangent =
          weighted_inputs(model_, atom_.type, h, memory_ + at_.input_tangents, shape_.descriptors);
      const NeuronGradient<float> neuron = neuron_gradient(w1[h], value, z_tangent, dL_dE);
      atom_.row[row_.dL_dz + h] = memory_[at_.dL_dz + h] = neuron.dL_dz;
      atom_.row[row_.dU_dz + h] = neuron_slope(w1[h], value);
      atom_.row[row_.dL_dw1 + h] = neuron.dL_dw1;
    });
    through_transposed_weights(model_, atom_.type, memory_ + at_.dL_dz, memory_ + at_.dL_dq);
  }

  const Context& context_;
  const ModelView& model_;
  const Shape& shape_;
  const Atom& atom_;
  const AtomRow row_;
  const BackwardMemory at_;
  float* const memory_;
  const GradientSum gradient_;
};

template <int L>
__global__ void __launch_bounds__(block_threads, 1)
    backward_kernel(const __grid_constant__ Context context) {
  for_each_atom(context, [&](const Atom& atom) { BackwardPass<L>(context, atom).run(); });
}

// Row d of a network's parameters for one neuron: weights, then the bias, then the output weight.
__device__ float network_term(const Shape& shape, const AtomRow& at, const float* row, int d,
                              int h) {
  if (d > shape.descriptors) {
    return row[at.dL_dw1 + h];
  }
  const float of_value = row[at.inputs + d] * row[at.dL_dz + h];
  return d < shape.descriptors ? of_value + row[at.input_tangents + d] * row[at.dU_dz + h]
                               : of_value;
}

// A block takes a run of atoms of one type, so there is one atomic add for many atoms.
__global__ void network_gradient_kernel(const __grid_constant__ Context context) {
  const Work& work = *context.work;
  const Shape& shape = context.model.shape;
  const AtomRow at(shape);
  const GradientSum gradient(context);
  for (int r = int(blockIdx.x); r < present_batch(work).runs; r += int(gridDim.x)) {
    const int number = find_entry(work, &BatchEntry::first_run, r);
    const BatchEntry entry = work.entries[number];
    const AtomRun run = work.frames[entry.frame].runs[r - entry.first_run];
    const float* const rows = work.rows + std::size_t(entry.first_atom + run.first) * at.size;
    const int width = shape.neuron_width();
    for (int i = int(threadIdx.x); i < (shape.descriptors + 2) * width; i += int(blockDim.x)) {
      if (const int h = i % width; h < shape.neurons) {
        float sum = 0;
        for (int atom = 0; atom < run.count; ++atom) {
          sum += network_term(shape, at, rows + atom * at.size, i / width, h);
        }
        gradient.add(shape.weights(run.type) + i, sum);
      }
    }
    if (threadIdx.x == 0) {
      gradient.add(shape.energy_offset(run.type), work.slopes[number].dL_dE * float(run.count));
    }
  }
}

}  // namespace

cudaError_t backward(const Launch& launch, const Context& context) {
  cudaError_t status = cudaErrorInvalidValue;
  with_constant<1, max_l>(context.model.shape.l_max, [&](auto l) {
    status = start_warps(backward_kernel<decltype(l)::value>, launch,
                         BackwardMemory(context.model.shape).size, context);
  });
  return status;
}

cudaError_t network_gradient(const Launch& launch, const Context& context) {
  return start(network_gradient_kernel, launch.stream, launch.blocks, block_threads, 0, context);
}

}  // namespace nep::cuda
