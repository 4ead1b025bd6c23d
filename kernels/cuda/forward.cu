// Step 1 of docs/architecture.md: from the moments to each atom's energy and its derivatives. This
// kernel is the plainest, and the others follow its pattern.
#include "kernels/cuda/descriptors.cuh"
#include "kernels/cuda/network.cuh"
#include "kernels/math/neuron.hpp"

namespace nep::cuda {
namespace {

class ForwardPass {
 public:
  __device__ ForwardPass(const Context& context, const Tile& tile, bool training)
      : context_(context),
        model_(context.model),
        shape_(context.model.shape),
        layout_(context.layout),
        tile_(tile),
        training_(training) {}

  __device__ void run() const {
    const Moments& moments = tile_.entry.built.moments;
    prefetch(tile_.angular(layout_, moments, 0), tile_.angular_slots * layout_.angular_size);
    radial_descriptors(context_, tile_, moments,
                       [&](int a, int d, float q) { set_input(a, d, q); });
    angular_sums(context_, tile_, moments, [&](int a, int n, int m, const Quad& quad) {
      store_quad(sums(a, n) + m, quad);
      if (training_) {
        store_quad(row(a) + (layout_.row.sums + n * layout_.harmonic_width + m), quad);
      }
    });
    __syncthreads();
    find_angular_inputs();
    __syncthreads();
    run_network();
    __syncthreads();
    find_energies();
    find_dU_dq();
    __syncthreads();
    find_dU_ds();
    find_dU_dR();
  }

 private:
  __device__ float* row(int a) const { return tile_.row(layout_, a); }
  __device__ float* sums(int a, int n) const {
    return tile_memory() + layout_.forward.sums +
           (a * shape_.angular.functions + n) * layout_.sum_step;
  }
  // find_dU_dq() puts its results in their place.
  __device__ float* inputs(int a) const {
    return tile_memory() + layout_.forward.inputs + a * layout_.input_step;
  }
  __device__ float* dU_dz(int a) const {
    return tile_memory() + layout_.forward.dU_dz + a * layout_.neuron_step;
  }
  __device__ float& energy_of_group(int a, int first_neuron) const {
    return tile_memory()[layout_.forward.energies +
                         first_neuron / neuron_group * tile_.atoms.count + a];
  }

  __device__ void set_input(int a, int d, float descriptor) const {
    const int i = tile_.type[a] * shape_.descriptor_width() + d;
    inputs(a)[d] = (descriptor - model_.mean[i]) * model_.scale[i];
  }

  __device__ void find_angular_inputs() const {
    each(tile_.atoms.count, layout_.functions, [&](int a, int n) {
      const Invariants invariants(context_, n);
      invariants.find(invariants.values(sums(a, n)), [&](int d, float q) { set_input(a, d, q); });
    });
    end_inputs(context_, tile_, inputs(0), 1);
  }

  __device__ void run_network() const {
    through_weights(context_, tile_, inputs(0), shape_.descriptors + 1,
                    [&](int a, int first, const Floats<neuron_group>& z) {
                      const Floats<neuron_group> w1(model_.parameters +
                                                    (shape_.output_weights(tile_.type[a]) + first));
                      Floats<neuron_group> hidden;
                      Floats<neuron_group> slopes;
                      float energy = 0;
                      static_for<0, neuron_group>([&](int h) {
                        hidden[h] = activation(z[h]);
                        slopes[h] = neuron_slope(w1[h], hidden[h]);
                        energy += w1[h] * hidden[h];
                      });
                      energy_of_group(a, first) = energy;
                      slopes.store(dU_dz(a) + first);
                      if (training_) {
                        hidden.store(row(a) + layout_.row.hidden + first);
                      }
                    });
  }

  __device__ void find_energies() const {
    each_from_end(tile_.atoms.count, [&](int a) {
      float energy = 0;
      NEP_UNROLL(1)
      for (int first = 0; first < shape_.neurons; first += neuron_group) {
        energy += energy_of_group(a, first);
      }
      global(context_.work->energies)[tile_.batch_atom(a)] =
          energy + model_.parameters[shape_.energy_offset(tile_.type[a])];
    });
  }

  __device__ void find_dU_dq() const {
    back_through_weights(context_, tile_, dU_dz(0), [&](int a, int d, const Quad& dU_dq) {
      store_quad(row(a) + layout_.row.inputs + d, load_quad(inputs(a) + d));
      store_quad(inputs(a) + d, dU_dq);
      if (training_) {
        store_quad(row(a) + layout_.row.dU_dq + d, dU_dq);
      }
    });
  }

  __device__ void find_dU_ds() const {
    each(tile_.atoms.count, layout_.functions, [&](int a, int n) {
      const Invariants invariants(context_, n);
      invariants.pull_back(
          invariants.values(sums(a, n)), [&](int d) { return inputs(a)[d]; },
          row(a) + (layout_.row.dU_ds + n * layout_.harmonic_width));
    });
  }

  __device__ void find_dU_dR() const {
    each_from_end(tile_.frame_types, tile_.atoms, [&](int u, int a) {
      const float* const c =
          model_.parameters + shape_.radial_c(tile_.type[a], tile_.type_of_local[u]);
      float* const dU_dR = tile_.radial(layout_, tile_.entry.scratch, u, a);
      NEP_UNROLL(1)
      for (int k = 0; k < layout_.radial_width; k += 4) {
        store_quad(dU_dR + k,
                   row_products(c, shape_.radial.basis, shape_.radial.width(), k, inputs(a)));
      }
    });
  }

  const Context& context_;
  const ModelView& model_;
  const Shape& shape_;
  const Layout& layout_;
  const Tile& tile_;
  bool training_;
};

__global__ void __launch_bounds__(tile_threads, 4)
    forward_kernel(const __grid_constant__ Context context, bool training) {
  for_each_tile(context, [&](const Tile& tile) { ForwardPass(context, tile, training).run(); });
}

}  // namespace

cudaError_t forward(const Launch& launch, const Context& context, bool training) {
  return start_tiles(forward_kernel, launch, context.layout.forward.size, context, training);
}

}  // namespace nep::cuda
