// Step 5 of docs/architecture.md: from the moments and their tangents to the gradient. A tile sums
// its atoms' terms in floats, and adds each sum to the batch's gradient once, in fixed point.
#include "kernels/cuda/descriptors.cuh"
#include "kernels/cuda/network.cuh"
#include "kernels/math/neuron.hpp"

namespace nep::cuda {
namespace {

class BackwardPass {
 public:
  __device__ BackwardPass(const Context& context, const Tile& tile)
      : context_(context),
        model_(context.model),
        shape_(context.model.shape),
        layout_(context.layout),
        at_(context.layout.backward),
        tile_(tile),
        fixed_point_scale_(present_batch(*context.work).fixed_point_scale),
        dL_dE_(global(context.work->slopes)[tile.entry_number].dL_dE) {}

  __device__ void run() {
    const Moments& tangents = tile_.entry.scratch;
    prefetch(tile_.angular(layout_, tangents, 0), tile_.angular_slots * layout_.angular_size);
    load_inputs();
    radial_descriptors(context_, tile_, tangents,
                       [&](int a, int d, float q) { set_input_tangent(a, d, q); });
    angular_sums(context_, tile_, tangents, [&](int a, int n, int m, const Quad& quad) {
      store_quad(of_function(at_.sum_tangents, a, n) + m, quad);
    });
    __syncthreads();
    find_input_tangents();
    __syncthreads();
    prefetch(tile_.angular(layout_, tile_.entry.built.moments, 0),
             tile_.angular_slots * layout_.angular_size);
    run_network();
    __syncthreads();
    back_through_weights(context_, tile_, of_neurons(at_.dL_dz, 0), [&](int a, int d, Quad dL_dq) {
      store_quad(of_inputs(at_.dL_dq, a) + d, dL_dq);
    });
    tile_.for_each_run([&](int t, int first, int end) {
      add_weight_gradient(t, first, end);
      add_output_gradient(t, first, end);
    });
    __syncthreads();
    find_slopes_of_sums();
    tile_.for_each_run([&](int t, int first, int end) { add_radial_gradient(t, first, end); });
    NEP_UNROLL(1)
    for (int u = 0; u < tile_.frame_types; ++u) {
      __syncthreads();
      find_c_terms(u);
      __syncthreads();
      add_angular_gradient(u);
    }
    if (!in_range_) {
      atomicAdd(context_.fixed_sums + fixed_sum_count(shape_) - 1, 1ULL);
    }
  }

 private:
  __device__ const float* row(int a) const { return tile_.row(layout_, a); }
  __device__ const float* sums(int a, int n) const {
    return row(a) + (layout_.row.sums + n * layout_.harmonic_width);
  }

  // An atom's part of an array of BackwardMemory.
  __device__ float* of_function(int array, int a, int n) const {
    return tile_memory() + array + (a * shape_.angular.functions + n) * layout_.sum_step;
  }
  __device__ float* of_inputs(int array, int a) const {
    return tile_memory() + array + a * layout_.input_step;
  }
  __device__ float* of_neurons(int array, int a) const {
    return tile_memory() + array + a * layout_.neuron_step;
  }
  // As [k][n]. Each atom has two terms.
  __device__ float* c_term(int number) const {
    return tile_memory() + at_.c_terms + number * layout_.c_term_step;
  }

  __device__ void add_to_gradient(int parameter, float value) {
    in_range_ &= add_fixed(context_.fixed_sums + parameter, value * fixed_point_scale_);
  }

  __device__ void load_inputs() const {
    each_from_end(quads_of(shape_.descriptors), tile_.atoms, [&](int q, int a) {
      store_quad(of_inputs(at_.inputs, a) + 4 * q, load_quad(row(a) + layout_.row.inputs + 4 * q));
    });
  }

  __device__ void set_input_tangent(int a, int d, float of_descriptor) const {
    of_inputs(at_.input_tangents, a)[d] =
        of_descriptor * model_.scale[tile_.type[a] * shape_.descriptor_width() + d];
  }

  __device__ void find_input_tangents() const {
    each(tile_.atoms.count, layout_.functions, [&](int a, int n) {
      const Invariants invariants(context_, n);
      invariants.find(invariants.duals(sums(a, n), of_function(at_.sum_tangents, a, n)),
                      [&](int d, float q) { set_input_tangent(a, d, q); });
    });
  }

  __device__ void run_network() const {
    through_weights(context_, tile_, of_inputs(at_.input_tangents, 0), shape_.descriptors,
                    [&](int a, int first, const Floats<neuron_group>& z_tangent) {
                      const Floats<neuron_group> w1(model_.parameters +
                                                    (shape_.output_weights(tile_.type[a]) + first));
                      const Floats<neuron_group> hidden(row(a) + layout_.row.hidden + first);
                      Floats<neuron_group> dU_dz;
                      Floats<neuron_group> dL_dz;
                      Floats<neuron_group> dL_dw1;
                      static_for<0, neuron_group>([&](int h) {
                        const auto neuron = neuron_gradient(w1[h], hidden[h], z_tangent[h], dL_dE_);
                        dU_dz[h] = neuron_slope(w1[h], hidden[h]);
                        dL_dz[h] = neuron.dL_dz;
                        dL_dw1[h] = neuron.dL_dw1;
                      });
                      dU_dz.store(of_neurons(at_.dU_dz, a) + first);
                      dL_dz.store(of_neurons(at_.dL_dz, a) + first);
                      dL_dw1.store(of_neurons(at_.dL_dw1, a) + first);
                    });
  }

  // A thread takes a pack of inputs and two neurons. These are half a row apart, so that a warp's
  // atomics go to neighbouring words. Sums of the padding are dropped.
  __device__ void add_weight_gradient(int t, int first, int end) {
    const int half = layout_.neuron_pairs.count;
    each(packs_of(shape_.descriptors), layout_.neuron_pairs, [&](int pack, int h) {
      const int first_d = pack * lanes;
      Floats<lanes> sums[2];
      NEP_UNROLL(2)
      for (int a = first; a < end; ++a) {
        const Floats<lanes> inputs(of_inputs(at_.inputs, a) + first_d);
        const Floats<lanes> tangents(of_inputs(at_.input_tangents, a) + first_d);
        static_for<0, 2>([&](int i) {
          const float dL_dz = of_neurons(at_.dL_dz, a)[h + i * half];
          const float dU_dz = of_neurons(at_.dU_dz, a)[h + i * half];
          static_for<0, lanes / 4>([&](int q) {
            sums[i].quad[q].add(inputs.quad[q], dL_dz);
            sums[i].quad[q].add(tangents.quad[q], dU_dz);
          });
        });
      }
      const bool has_second = h + half < shape_.neurons;
      static_for<0, lanes>([&](int d) {
        if (first_d + d < shape_.descriptors) {
          const int parameter = shape_.weights(t) + (first_d + d) * shape_.neuron_width() + h;
          add_to_gradient(parameter, sums[0][d]);
          if (has_second) {
            add_to_gradient(parameter + half, sums[1][d]);
          }
        }
      });
    });
  }

  // The biases, the output weights and the energy offset.
  __device__ void add_output_gradient(int t, int first, int end) {
    each_from_end(shape_.neurons, [&](int h) {
      float of_bias = 0;
      float of_w1 = 0;
      NEP_UNROLL(2)
      for (int a = first; a < end; ++a) {
        of_bias += of_neurons(at_.dL_dz, a)[h];
        of_w1 += of_neurons(at_.dL_dw1, a)[h];
      }
      add_to_gradient(shape_.bias(t) + h, of_bias);
      add_to_gradient(shape_.output_weights(t) + h, of_w1);
      if (h == 0) {
        add_to_gradient(shape_.energy_offset(t), dL_dE_ * float(end - first));
      }
    });
  }

  // dL/ds takes the place of the sums' tangents. Finding dU/ds again is cheaper than reading it.
  __device__ void find_slopes_of_sums() const {
    each(tile_.atoms.count, layout_.functions, [&](int a, int n) {
      const Invariants invariants(context_, n);
      const float* const dU_dq = row(a) + layout_.row.dU_dq;
      const float* const dL_dq = of_inputs(at_.dL_dq, a);
      float* const tangents = of_function(at_.sum_tangents, a, n);
      invariants.pull_back(
          invariants.values(sums(a, n)), [&](int d) { return dU_dq[d]; },
          of_function(at_.dU_ds, a, n));
      invariants.pull_back(
          invariants.duals(sums(a, n), tangents),
          [&](int d) {
            return Dual<float>{dU_dq[d], dL_dq[d]};
          },
          tangents);
    });
  }

  // dL/dc[k][n] is the sum over atoms of R[k] dL/dq[n], plus R's tangent times dU/dq[n].
  __device__ void add_radial_gradient(int t, int first, int end) {
    const int quads = quads_of(shape_.radial.functions);
    each_from_end(quads * tile_.frame_types, layout_.radial_basis, [&](int number, int k) {
      const int u = layout_.radial_quads.quotient(number);
      const int first_n = 4 * (number - u * quads);
      const float* moment = tile_.radial(layout_, tile_.entry.built.moments, u, first) + k;
      const float* tangent = tile_.radial(layout_, tile_.entry.scratch, u, first) + k;
      const float* dU_dq = row(first) + layout_.row.dU_dq + first_n;
      Quad sum{};
      NEP_UNROLL(4)
      for (int a = first; a < end; ++a) {
        sum.add(load_quad(of_inputs(at_.dL_dq, a) + first_n), *moment);
        sum.add(load_quad(dU_dq), *tangent);
        moment += layout_.radial_width;
        tangent += layout_.radial_width;
        dU_dq += layout_.row.size;
      }
      const int parameter =
          shape_.radial_c(t, tile_.type_of_local[u]) + k * shape_.radial.width() + first_n;
      static_for<0, 4>([&](int i) {
        if (first_n + i < shape_.radial.functions) {
          add_to_gradient(parameter + i, sum.at[i]);
        }
      });
    });
  }

  // An atom's two terms of dL/dc[k][n] are sums over the harmonics: of A[k] dL/ds[n], and of A's
  // tangent times dU/ds[n]. A thread takes two k of one term.
  __device__ void find_c_terms(int u) const {
    each(2 * tile_.atoms.count, layout_.basis_pairs, [&](int term, int k_pair) {
      const int a = term / 2;
      const bool is_first = term % 2 == 0;
      const int k = 2 * k_pair;
      const int slot = tile_.slot(u, a).angular_slot;
      const Moments& moments = is_first ? tile_.entry.built.moments : tile_.entry.scratch;
      const float* const first_row =
          tile_.angular(layout_, moments, slot < 0 ? 0 : slot) + k * layout_.harmonic_width;
      const float* const second_row =
          first_row + (k + 1 < shape_.angular.basis ? layout_.harmonic_width : 0);
      const int width = slot < 0 ? 0 : layout_.harmonic_width;
      for_each_pack(shape_.angular.functions, [&](int first_n, auto size) {
        constexpr int functions = decltype(size)::value;
        const float* const slopes =
            of_function(is_first ? at_.sum_tangents : at_.dU_ds, a, first_n);
        Floats<functions> sums[2];
        NEP_UNROLL(2)
        for (int m = 0; m < width; m += 4) {
          const Quad quads[2] = {load_quad(first_row + m), load_quad(second_row + m)};
          static_for<0, functions>([&](int n) {
            const Quad slope = load_quad(slopes + n * layout_.sum_step + m);
            static_for<0, 2>([&](int i) { quads[i].add_product_to(sums[i][n], slope); });
          });
        }
        static_for<0, 2>([&](int i) {
          sums[i].store(c_term(term) + (k + i) * shape_.angular.width() + first_n);
        });
      });
    });
  }

  __device__ void add_angular_gradient(int u) {
    each(shape_.angular.basis, layout_.functions, [&](int k, int n) {
      const int i = k * shape_.angular.width() + n;
      tile_.for_each_run([&](int t, int first, int end) {
        float sum = 0;
        NEP_UNROLL(2)
        for (int a = first; a < end; ++a) {
          sum += c_term(2 * a)[i] + c_term(2 * a + 1)[i];
        }
        if (sum != 0) {
          add_to_gradient(shape_.angular_c(t, tile_.type_of_local[u]) + i, sum);
        }
      });
    });
  }

  const Context& context_;
  const ModelView& model_;
  const Shape& shape_;
  const Layout& layout_;
  const BackwardMemory& at_;
  const Tile& tile_;
  const float fixed_point_scale_;
  const float dL_dE_;
  bool in_range_ = true;
};

__global__ void __launch_bounds__(tile_threads, 4)
    backward_kernel(const __grid_constant__ Context context) {
  for_each_tile(context, [&](const Tile& tile) { BackwardPass(context, tile).run(); });
}

}  // namespace

cudaError_t backward(const Launch& launch, const Context& context) {
  return start_tiles(backward_kernel, launch, context.layout.backward.size, context);
}

}  // namespace nep::cuda
