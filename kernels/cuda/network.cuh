// Products with an atom's weights, in both directions.
#pragma once

#include "kernels/cuda/tile.cuh"

namespace nep::cuda {

// Calls body(a, first neuron, z) for each group of neurons, where z[h] is the sum over the first
// `count` inputs of weights[d][h] * inputs[a][d].
template <class Body>
NEP_DEVICE void through_weights(const Context& context, const Tile& tile, const float* inputs,
                                int count, Body body) {
  const int width = context.layout.neuron_width;
  each(int(unsigned(width) / neuron_group), tile.atoms, [&](int group, int a) {
    const int first = group * neuron_group;
    const float* weights = context.weights(tile.type[a]) + first;
    const float* next = inputs + a * context.layout.input_step;
    Floats<neuron_group> z;
    const auto add_row = [&](float input) {
      const Floats<neuron_group> input_weights(weights);
      weights += width;
      unrolled_for<neuron_group>([&](int h) { z[h] += input_weights[h] * input; });
    };
    int left = count;
    NEP_UNROLL(1)
    for (; left >= lanes; left -= lanes, next += lanes) {
      const Floats<lanes> pack(next);
      unrolled_for<lanes>([&](int i) { add_row(pack[i]); });
    }
    unrolled_for<lanes - 1>([&](int i) {
      if (i < left) {
        add_row(next[i]);
      }
    });
    body(a, first, z);
  });
}

// From derivatives by z, as [a][h], to those by the unscaled descriptors, as [a][d]. A thread holds
// up to four packs of an atom's neurons, and runs through a few rows of the weights.
NEP_DEVICE void back_through_weights(const Context& context, const Tile& tile, const float* by_z,
                                     float* by_descriptor) {
  const Layout& layout = context.layout;
  const int descriptors = context.model.shape.descriptors;
  constexpr int row_shares = tile_threads / max_tile_atoms;
  const int share = int(unsigned(descriptors + row_shares - 1) / row_shares);
  each(row_shares, tile.atoms, [&](int number, int a) {
    const int t = tile.type[a];
    const int first = number * share;
    const int rows = smaller(share, descriptors - first);
    const float* const scale = context.model.scale + (t * layout.descriptor_width + first);
    const float* const weights = context.weights(t) + first * layout.neuron_width;
    float* const out = by_descriptor + a * layout.input_step + first;
    int h = 0;
    in_fours(int(unsigned(layout.neuron_width) / lanes), [&](auto packs) {
      constexpr int count = packs * lanes;
      const Floats<count> slopes(by_z + a * layout.neuron_step + h);
      const float* row = weights + h;
      const float* row_scale = scale;
      float* const end = out + rows;
      NEP_UNROLL(1)
      for (float* next = out; next < end; ++next, ++row_scale, row += layout.neuron_width) {
        const Floats<count> row_weights(row);
        float sums[2] = {};
        unrolled_for<count>([&](int j) { sums[j % 2] += row_weights[j] * slopes[j]; });
        const float part = (sums[0] + sums[1]) * *row_scale;
        *next = h == 0 ? part : *next + part;
      }
      h += count;
    });
  });
}

// Calls body(a, first input) for each pack of the inputs, with the bias input.
template <class Body>
NEP_DEVICE void each_input_pack(const Context& context, const Tile& tile, Body body) {
  each_from_end(int(unsigned(context.model.shape.descriptors) / lanes) + 1, tile.atoms,
                [&](int pack, int a) { body(a, pack * lanes); });
}

// Fills each atom's inputs from the bias input on: with `bias`, and then with zeros.
NEP_DEVICE void end_inputs(const Context& context, const Tile& tile, float* inputs, float bias) {
  const int descriptors = context.model.shape.descriptors;
  each_from_end(tile.atoms.count, [&](int a) {
    float* const own = inputs + a * context.layout.input_step;
    own[descriptors] = bias;
    static_for<1, lanes>([&](int i) {
      if (unsigned(descriptors) % lanes + i < lanes) {
        own[descriptors + i] = 0;
      }
    });
  });
}

}  // namespace nep::cuda
