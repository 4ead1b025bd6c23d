// Step 5 of docs/architecture.md: from the moments and their tangents to the gradient. A tile sums
// its atoms' terms in floats, and adds each sum to the batch's gradient once, in fixed point.
#include "kernels/cuda/descriptors.cuh"
#include "kernels/cuda/network.cuh"
#include "kernels/math/neuron.hpp"

namespace nep::cuda {
namespace {

template <class Sizes>
class BackwardPass {
 public:
  NEP_DEVICE BackwardPass(const Context& context, const Tile& tile)
      : context_(context),
        model_(context.model),
        shape_(context.model.shape),
        layout_(context.layout),
        at_(context.layout.backward),
        tile_(tile),
        fixed_point_scale_(tile.fixed_point_scale),
        dL_dE_(global(context.work->slopes)[tile.entry_number].dL_dE) {}

  NEP_DEVICE void run() {
    const Moments& tangents = tile_.entry.scratch;
    prefetch(tile_.angular(layout_, tangents, 0), tile_.angular_slots * layout_.angular_size);
    prefetch_c(context_, tile_);
    prefetch(row(0), tile_.atoms.count * layout_.row.size);
    find_radial_tangents(tangents);
    angular_sums<Sizes>(context_, tile_, tangents, [&](int a, int first, int m, const auto& quads) {
      store_rows(quads, function_row(at_.sum_tangents, a, first) + m,
                 layout_.harmonics.shared_step);
    });
    __syncthreads();
    find_input_tangents();
    __syncthreads();
    prefetch(tile_.angular(layout_, tile_.entry.built.moments, 0),
             tile_.angular_slots * layout_.angular_size);
    run_network();
    load_inputs();
    __syncthreads();
    back_through_weights(context_, tile_, neuron_row(at_.dL_dz, 0), input_row(at_.dL_dq, 0));
    tile_.for_each_run([&](int t, int first, int end) {
      add_weight_gradient(t, first, end);
      add_output_gradient(t, first, end);
    });
    __syncthreads();
    find_slopes_of_sums();
    prefetch_radial_moments();
    const int types_at_once = tile_.atoms.quotient(layout_.c_terms);
    NEP_UNROLL(1)
    for (int first = 0; first < tile_.frame_types; first += types_at_once) {
      const int types = smaller(types_at_once, tile_.frame_types - first);
      __syncthreads();
      find_c_terms(first, types);
      __syncthreads();
      add_angular_gradient(first, types);
    }
    tile_.for_each_run([&](int t, int first, int end) { add_radial_gradient(t, first, end); });
    if (!(squares_ < fixed_limit * fixed_limit)) {
      atomicAdd(context_.fixed_sums + fixed_sum_count(shape_) - 1, 1ULL);
    }
  }

 private:
  NEP_DEVICE const float* row(int a) const { return tile_.row(layout_, a); }
  NEP_DEVICE const float* sums(int a, int n) const {
    return row(a) + (layout_.row.sums + n * layout_.harmonics.width);
  }
  NEP_DEVICE const float* dU_ds_in_row(int a, int n) const {
    return row(a) + (layout_.row.dU_ds + n * layout_.harmonics.shared_step);
  }

  // An atom's part of an array of BackwardMemory.
  NEP_DEVICE float* function_row(int array, int a, int n) const {
    return tile_memory() + array +
           (a * shape_.angular.functions + n) * layout_.harmonics.shared_step;
  }
  NEP_DEVICE float* input_row(int array, int a) const {
    return tile_memory() + array + a * layout_.input_step;
  }
  NEP_DEVICE float* neuron_row(int array, int a) const {
    return tile_memory() + array + a * layout_.neuron_step;
  }
  NEP_DEVICE float* c_term(int slot) const {
    return tile_memory() + at_.c_terms + slot * layout_.c_term_step;
  }

  NEP_DEVICE unsigned long long* gradient(int parameter) const {
    return context_.fixed_sums + parameter;
  }
  NEP_DEVICE void add(unsigned long long* sum, float value) {
    const float scaled = value * fixed_point_scale_;
    squares_ += scaled * scaled;
    add_fixed(sum, scaled);
  }

  NEP_DEVICE void load_inputs() const {
    each_input_pack(context_, tile_, [&](int a, int d) {
      Floats<lanes>(row(a) + (layout_.row.inputs + d)).store(input_row(at_.inputs, a) + d);
    });
  }

  // Returns a function that takes a descriptor's index and tangent.
  NEP_DEVICE auto tangent_setter(int a) const {
    return [own = input_row(at_.input_tangents, a),
            scale = model_.scale + tile_.type[a] * layout_.descriptor_width](int d, float tangent) {
      own[d] = tangent * scale[d];
    };
  }

  // The last quad may reach into the angular inputs, which are set later.
  NEP_DEVICE void find_radial_tangents(const Moments& tangents) const {
    radial_descriptors<Sizes>(context_, tile_, tangents, [&](int a, int first, const Quad& quad) {
      const auto set_tangent = tangent_setter(a);
      unrolled_for<4>([&](int i) { set_tangent(first + i, quad.at[i]); });
    });
  }

  NEP_DEVICE void find_input_tangents() const {
    each(tile_.atoms.count, layout_.functions, [&](int a, int n) {
      const Invariants<Sizes> invariants(context_, n);
      invariants.find(invariants.duals(sums(a, n), function_row(at_.sum_tangents, a, n)),
                      tangent_setter(a));
    });
    end_inputs(context_, tile_, input_row(at_.input_tangents, 0), 0);
  }

  NEP_DEVICE void run_network() const {
    through_weights(context_, tile_, input_row(at_.input_tangents, 0), shape_.descriptors,
                    [&](int a, int first, const Floats<neuron_group>& z_tangent) {
                      const Floats<neuron_group> w1(context_.output_weights(tile_.type[a]) + first);
                      const Floats<neuron_group> hidden(row(a) + layout_.row.hidden + first);
                      Floats<neuron_group> dU_dz;
                      Floats<neuron_group> dL_dz;
                      Floats<neuron_group> dL_dw1;
                      unrolled_for<neuron_group>([&](int h) {
                        const auto neuron = neuron_gradient(w1[h], hidden[h], z_tangent[h], dL_dE_);
                        dU_dz[h] = neuron_slope(w1[h], hidden[h]);
                        dL_dz[h] = neuron.dL_dz;
                        dL_dw1[h] = neuron.dL_dw1;
                      });
                      dU_dz.store(neuron_row(at_.dU_dz, a) + first);
                      dL_dz.store(neuron_row(at_.dL_dz, a) + first);
                      dL_dw1.store(neuron_row(at_.dL_dw1, a) + first);
                    });
  }

  // The weights and, as the last input's, the biases. A thread takes a pack of inputs and two
  // neurons. These are four apart, so that four threads' atomics fill a sector of memory.
  NEP_DEVICE void add_weight_gradient(int t, int first, int end) {
    each(shape_.descriptors / lanes + 1, layout_.neuron_pairs, [&](int pack, int pair) {
      const int d = pack * lanes;
      const int h = pair + (pair & ~3);
      const float* inputs = input_row(at_.inputs, first) + d;
      const float* tangents = input_row(at_.input_tangents, first) + d;
      const float* dL_dz = neuron_row(at_.dL_dz, first) + h;
      const float* dU_dz = neuron_row(at_.dU_dz, first) + h;
      Floats<lanes> sums[2];
      int left = end - first;
      NEP_UNROLL(1)
      do {
        const Floats<lanes> x(inputs);
        const Floats<lanes> x_tangent(tangents);
        unrolled_for<2>([&](int i) {
          unrolled_for<lanes / 4>([&](int q) {
            sums[i].quad[q].add(x.quad[q], dL_dz[4 * i]);
            sums[i].quad[q].add(x_tangent.quad[q], dU_dz[4 * i]);
          });
        });
        inputs += layout_.input_step;
        tangents += layout_.input_step;
        dL_dz += layout_.neuron_step;
        dU_dz += layout_.neuron_step;
      } while (--left > 0);
      unsigned long long* out = gradient(t * layout_.type_size + d * layout_.neuron_width + h);
      for_up_to<lanes>(shape_.descriptors + 1 - d, [&](int j) {
        add(out, sums[0][j]);
        add(out + 4, sums[1][j]);
        out += layout_.neuron_width;
      });
    });
  }

  // The output weights and the energy offset.
  NEP_DEVICE void add_output_gradient(int t, int first, int end) {
    each_from_end(shape_.neurons, [&](int h) {
      const float* term = neuron_row(at_.dL_dw1, first) + h;
      float sum = 0;
      in_fours(end - first, [&](auto atoms) {
        unrolled_for<atoms>([&](int a) { sum += term[a * layout_.neuron_step]; });
        term += atoms * layout_.neuron_step;
      });
      add(gradient(shape_.output_weights(t) + h), sum);
      if (h == 0) {
        add(gradient(shape_.energy_offset(t)), dL_dE_ * float(end - first));
      }
    });
  }

  // dL/ds takes the place of the sums' tangents.
  NEP_DEVICE void find_slopes_of_sums() const {
    each(tile_.atoms.count, layout_.functions, [&](int a, int n) {
      const Invariants<Sizes> invariants(context_, n);
      const float* const dU_dq = row(a) + layout_.row.dU_dq;
      const float* const dL_dq = input_row(at_.dL_dq, a);
      float* const tangents = function_row(at_.sum_tangents, a, n);
      if constexpr (Sizes::is_usual) {
        Floats<harmonic_count(Sizes::l_max)>(dU_ds_in_row(a, n))
            .store(function_row(at_.dU_ds, a, n));
      }
      invariants.pull_back(
          invariants.duals(sums(a, n), tangents),
          [&](int d) {
            return Dual<float>{dU_dq[d], dL_dq[d]};
          },
          tangents);
    });
  }

  NEP_DEVICE void prefetch_radial_moments() const {
    each_from_end(tile_.frame_types, tile_.atoms, [&](int u, int a) {
      prefetch_sector<Cache::l1>(tile_.radial(layout_, tile_.entry.built.moments, u, a));
      prefetch_sector<Cache::l1>(tile_.radial(layout_, tile_.entry.scratch, u, a));
    });
  }

  // dL/dc[k][n] is the sum over atoms of R[k] dL/dq[n], plus R's tangent times dU/dq[n].
  NEP_DEVICE void add_radial_gradient(int t, int first, int end) {
    const int quads = layout_.radial_quads.count;
    each_from_end(quads * tile_.frame_types, layout_.radial_basis, [&](int number, int k) {
      const int u = layout_.radial_quads.quotient(number);
      const int first_n = 4 * (number - u * quads);
      const float* moment = tile_.radial(layout_, tile_.entry.built.moments, u, first) + k;
      const float* tangent = tile_.radial(layout_, tile_.entry.scratch, u, first) + k;
      const float* dU_dq = row(first) + layout_.row.dU_dq + first_n;
      const float* dL_dq = input_row(at_.dL_dq, first) + first_n;
      Quad sum{};
      in_fours(end - first, [&](auto atoms) {
        unrolled_for<atoms>([&](int a) {
          sum.add(load_quad(dL_dq + a * layout_.input_step), moment[a * layout_.radial_width]);
          sum.add(load_quad(dU_dq + a * layout_.row.size), tangent[a * layout_.radial_width]);
        });
        moment += atoms * layout_.radial_width;
        tangent += atoms * layout_.radial_width;
        dU_dq += atoms * layout_.row.size;
        dL_dq += atoms * layout_.input_step;
      });
      unsigned long long* const out =
          gradient(layout_.c_index(layout_.radial_c, t, tile_.type_of_local[u]) +
                   k * layout_.radial_c.width + first_n);
      unrolled_for<4>(
          [&](int i) { add(out + i, first_n + i < shape_.radial.functions ? sum.at[i] : 0); });
    });
  }

  // A slot's term of dL/dc[k][n] is a sum over the harmonics: of A[k] dL/ds[n], plus A's tangent
  // times dU/ds[n]. A thread takes two k. This is for the slots of some of the frame's types.
  NEP_DEVICE void find_c_terms(int first_u, int types) const {
    const int width = layout_.harmonics.width;
    each(types * tile_.atoms.count, layout_.basis_pairs, [&](int number, int k_pair) {
      const int u = tile_.atoms.quotient(number);
      const int a = number - u * tile_.atoms.count;
      const int k = 2 * k_pair;
      const int second_row = k + 1 < shape_.angular.basis ? width : 0;
      const int slot = tile_.slot(first_u + u, a).angular_slot;
      for_each_function_pack<Sizes>(context_, [&](int first_n, auto size) {
        constexpr int functions = decltype(size)::value;
        Floats<functions> sums[2];
        NEP_UNROLL(1)
        for (int term = slot < 0 ? 0 : 2; term > 0; --term) {
          const Moments& moments = term == 1 ? tile_.entry.built.moments : tile_.entry.scratch;
          const float* const rows = tile_.angular(layout_, moments, slot) + k * width;
          const float* const slopes = term == 1         ? function_row(at_.sum_tangents, a, first_n)
                                      : Sizes::is_usual ? function_row(at_.dU_ds, a, first_n)
                                                        : dU_ds_in_row(a, first_n);
          for_each_quad([&](int m) {
            const Quad quads[2] = {load_quad(rows + m), load_quad(rows + second_row + m)};
            unrolled_for<functions>([&](int n) {
              const Quad slope = load_quad(slopes + n * layout_.harmonics.shared_step + m);
              unrolled_for<2>([&](int i) { quads[i].add_product_to(sums[i][n], slope); });
            });
          });
        }
        unrolled_for<2>([&](int i) {
          sums[i].store(c_term(number) + (k + i) * layout_.angular_c.width + first_n);
        });
      });
    });
  }

  // Calls body(first harmonic) for each quad of a row.
  template <class Body>
  NEP_DEVICE void for_each_quad(Body body) const {
    NEP_UNROLL((Sizes::is_usual ? 6 : 2))
    for (int m = 0; m < layout_.harmonics.width; m += 4) {
      body(m);
    }
  }

  // A thread takes a quad of one matrix c.
  NEP_DEVICE void add_angular_gradient(int first_u, int types) {
    const int quads = layout_.c_quads.count;
    tile_.for_each_run([&](int t, int first, int end) {
      each(types * quads, layout_.angular_basis, [&](int number, int k) {
        const int u = layout_.c_quads.quotient(number);
        const int place = k * layout_.angular_c.width + 4 * (number - u * quads);
        const float* term = c_term(u * tile_.atoms.count + first) + place;
        Quad sum{};
        in_fours(end - first, [&](auto atoms) {
          unrolled_for<atoms>(
              [&](int a) { sum.add(load_quad(term + a * layout_.c_term_step), 1); });
          term += atoms * layout_.c_term_step;
        });
        unsigned long long* const out = gradient(
            layout_.c_index(layout_.angular_c, t, tile_.type_of_local[first_u + u]) + place);
        if (sum.at[0] != 0 || sum.at[1] != 0 || sum.at[2] != 0 || sum.at[3] != 0) {
          unrolled_for<4>([&](int i) { add(out + i, sum.at[i]); });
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
  float squares_ = 0;  // of what this thread has added; one test of them finds any overflow
};

template <class Sizes>
__global__ void __launch_bounds__(tile_threads, by_sizes<Sizes>(4, 3, 3))
    backward_kernel(const __grid_constant__ Context given) {
  const Context& context = Sizes::apply(given);
  for (BlockTiles<Describe::as_stored> tiles; const Tile* const tile = tiles.next(context);) {
    BackwardPass<Sizes>(context, *tile).run();
  }
}

}  // namespace

cudaError_t backward(const Launch& launch, const Context& context) {
  return with_known_sizes(context.model.shape, [&](auto sizes) {
    return start_tiles(backward_kernel<decltype(sizes)>, launch, context.layout.backward.size,
                       context);
  });
}

}  // namespace nep::cuda
