// Step 1 of docs/architecture.md: from the moments to each atom's energy and its derivatives. This
// kernel is the plainest, and the others follow its pattern.
#include "kernels/cuda/descriptors.cuh"
#include "kernels/cuda/network.cuh"
#include "kernels/math/neuron.hpp"

namespace nep::cuda {
namespace {

template <class Sizes>
class ForwardPass {
 public:
  NEP_DEVICE ForwardPass(const Context& context, const Tile& tile, bool training)
      : context_(context),
        model_(context.model),
        shape_(context.model.shape),
        layout_(context.layout),
        tile_(tile),
        training_(training) {}

  NEP_DEVICE void run() const {
    const Moments& moments = tile_.entry.built.moments;
    prefetch(tile_.angular(layout_, moments, 0), tile_.angular_slots * layout_.angular_size);
    prefetch_c(context_, tile_);
    find_radial_inputs(moments);
    angular_sums<Sizes>(context_, tile_, moments, [&](int a, int first, int m, const auto& quads) {
      float* const in_row = row(a) + (layout_.row.sums + first * layout_.harmonics.width + m);
      store_rows(quads, sums(a, first) + m, layout_.harmonics.shared_step);
      if (training_) {
        store_rows(quads, in_row, layout_.harmonics.width);
      }
    });
    __syncthreads();
    find_angular_inputs();
    __syncthreads();
    run_network();
    store_inputs(layout_.row.inputs);
    __syncthreads();
    find_energies();
    back_through_weights(context_, tile_, dU_dz(0), inputs(0));
    __syncthreads();
    find_dU_ds();
    find_dU_dR();
    if (training_) {
      store_inputs(layout_.row.dU_dq);
    }
  }

 private:
  NEP_DEVICE float* row(int a) const { return tile_.row(layout_, a); }
  NEP_DEVICE float* sums(int a, int n) const {
    return tile_memory() + layout_.forward.sums +
           (a * shape_.angular.functions + n) * layout_.harmonics.shared_step;
  }
  // After the network, dU/dq takes their place.
  NEP_DEVICE float* inputs(int a) const {
    return tile_memory() + layout_.forward.inputs + a * layout_.input_step;
  }
  NEP_DEVICE float* dU_dz(int a) const {
    return tile_memory() + layout_.forward.dU_dz + a * layout_.neuron_step;
  }
  NEP_DEVICE float& energy_of_group(int a, int first_neuron) const {
    return tile_memory()[layout_.forward.energies +
                         first_neuron / neuron_group * tile_.atoms.count + a];
  }

  // Returns a function that takes a descriptor's index and value.
  NEP_DEVICE auto input_setter(int a) const {
    const int first = tile_.type[a] * layout_.descriptor_width;
    return [own = inputs(a), mean = model_.mean + first, scale = model_.scale + first](
               int d, float descriptor) { own[d] = (descriptor - mean[d]) * scale[d]; };
  }

  // The last quad may reach into the angular inputs, which are set later.
  NEP_DEVICE void find_radial_inputs(const Moments& moments) const {
    radial_descriptors<Sizes>(context_, tile_, moments, [&](int a, int first, const Quad& quad) {
      const auto set_input = input_setter(a);
      unrolled_for<4>([&](int i) { set_input(first + i, quad.at[i]); });
    });
  }

  NEP_DEVICE void find_angular_inputs() const {
    each(tile_.atoms.count, layout_.functions, [&](int a, int n) {
      const Invariants<Sizes> invariants(context_, n);
      invariants.find(invariants.values(sums(a, n)), input_setter(a));
    });
    end_inputs(context_, tile_, inputs(0), 1);
  }

  NEP_DEVICE void run_network() const {
    through_weights(context_, tile_, inputs(0), shape_.descriptors + 1,
                    [&](int a, int first, const Floats<neuron_group>& z) {
                      const Floats<neuron_group> w1(context_.output_weights(tile_.type[a]) + first);
                      Floats<neuron_group> hidden;
                      Floats<neuron_group> slopes;
                      float energy = 0;
                      unrolled_for<neuron_group>([&](int h) {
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

  NEP_DEVICE void find_energies() const {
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

  NEP_DEVICE void store_inputs(int place_in_row) const {
    each_input_pack(context_, tile_, [&](int a, int d) {
      Floats<lanes>(inputs(a) + d).store(row(a) + (place_in_row + d));
    });
  }

  NEP_DEVICE void find_dU_ds() const {
    each(tile_.atoms.count, layout_.functions, [&](int a, int n) {
      const Invariants<Sizes> invariants(context_, n);
      invariants.pull_back(
          invariants.values(sums(a, n)), [&](int d) { return inputs(a)[d]; },
          row(a) + (layout_.row.dU_ds + n * layout_.harmonics.shared_step));
    });
  }

  // dU/dR[k] is the sum over n of c[k][n] * dU/dq[n]. The padding of c hides the other inputs.
  NEP_DEVICE void find_dU_dR() const {
    const int width = layout_.radial_c.width;
    each_from_end(tile_.frame_types, tile_.atoms, [&](int u, int a) {
      const float* const c = context_.radial_c(tile_.type[a], tile_.type_of_local[u]);
      float* const dU_dR = tile_.radial(layout_, tile_.entry.scratch, u, a);
      NEP_UNROLL(2)
      for (int first = 0; first < layout_.radial_width; first += 4) {
        Quad slopes{};
        NEP_UNROLL(2)
        for (int n = 0; n < width; n += 4) {
          const Quad dU_dq = load_quad(inputs(a) + n);
          unrolled_for<4>([&](int i) {
            if (const int k = first + i; k < shape_.radial.basis) {
              dU_dq.add_product_to(slopes.at[i], load_quad(c + k * width + n));
            }
          });
        }
        store_quad(dU_dR + first, slopes);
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

template <class Sizes>
__global__ void __launch_bounds__(tile_threads, by_sizes<Sizes>(4, 4, 3))
    forward_kernel(const __grid_constant__ Context given, bool training) {
  const Context& context = Sizes::apply(given);
  if (blockIdx.x == 0 && threadIdx.x == tile_threads - 1) {
    context.work->stored_tiles = present_batch(*context.work).tiles;
  }
  for (BlockTiles<Describe::and_store> tiles; const Tile* const tile = tiles.next(context);) {
    ForwardPass<Sizes>(context, *tile, training).run();
  }
}

}  // namespace

cudaError_t forward(const Launch& launch, const Context& context, bool training) {
  return with_known_sizes(context.model.shape, [&](auto sizes) {
    return start_tiles(forward_kernel<decltype(sizes)>, launch, context.layout.forward.size,
                       context, training);
  });
}

}  // namespace nep::cuda
