// Products with an atom's weights, in both directions.
#pragma once

#include "kernels/cuda/tile.cuh"

namespace nep::cuda {

// Calls body(a, first neuron, z) for each group of neurons, where z[h] is the sum over the first
// `count` inputs of weights[d][h] * inputs[a][d].
template <class Body>
__device__ void through_weights(const Context& context, const Tile& tile, const float* inputs,
                                int count, Body body) {
  const Shape& shape = context.model.shape;
  const int width = shape.neuron_width();
  each(width / neuron_group, tile.atoms, [&](int group, int a) {
    const int first = group * neuron_group;
    const float* weights = context.model.parameters + (shape.weights(tile.type[a]) + first);
    const float* const own = inputs + a * context.layout.input_step;
    Floats<neuron_group> z;
    const auto add_row = [&](float input) {
      static_for<0, neuron_group / 4>(
          [&](int q) { z.quad[q].add(load_quad(weights + 4 * q), input); });
      weights += width;
    };
    int d = 0;
    NEP_UNROLL(2)
    for (; d + 4 <= count; d += 4) {
      const Quad four = load_quad(own + d);
      static_for<0, 4>([&](int i) { add_row(four.at[i]); });
    }
    static_for<0, 3>([&](int i) {
      if (d + i < count) {
        add_row(own[d + i]);
      }
    });
    body(a, first, z);
  });
}

// The products of four rows of a matrix, from `first` on, with a vector. Rows past the last give 0.
// The matrix's padding is zero, so the vector's need only be finite.
__device__ inline Quad row_products(const float* matrix, int rows, int width, int first,
                                    const float* vector) {
  const float* row[4];
  static_for<0, 4>([&](int i) { row[i] = matrix + smaller(first + i, rows - 1) * width; });
  Quad sums{};
  NEP_UNROLL(1)
  for (int column = 0; column < width; column += lanes) {
    static_for<0, lanes / 4>([&](int q) {
      const Quad four = load_quad(vector + column + 4 * q);
      static_for<0, 4>(
          [&](int i) { four.add_product_to(sums.at[i], load_quad(row[i] + column + 4 * q)); });
    });
  }
  static_for<0, 4>([&](int i) { sums.at[i] = first + i < rows ? sums.at[i] : 0; });
  return sums;
}

// From derivatives by z, as [a][h], to those by the unscaled descriptors. Calls body(a, first
// descriptor, quad) for the descriptors and the bias input, which gets 0.
template <class Body>
__device__ void back_through_weights(const Context& context, const Tile& tile, const float* by_z,
                                     Body body) {
  const ModelView& model = context.model;
  const Shape& shape = model.shape;
  each(quads_of(shape.descriptors + 1), tile.atoms, [&](int q, int a) {
    const int t = tile.type[a];
    const Quad scale = load_quad(model.scale + (t * shape.descriptor_width() + 4 * q));
    Quad slopes = row_products(model.parameters + shape.weights(t), shape.descriptors,
                               shape.neuron_width(), 4 * q, by_z + a * context.layout.neuron_step);
    static_for<0, 4>([&](int i) { slopes.at[i] *= scale.at[i]; });
    body(a, 4 * q, slopes);
  });
}

// Fills each atom's inputs from the bias input on: with `bias`, and then with zeros.
__device__ inline void end_inputs(const Context& context, const Tile& tile, float* inputs,
                                  float bias) {
  const int descriptors = context.model.shape.descriptors;
  each_from_end(padded(descriptors + 1) - descriptors, tile.atoms, [&](int i, int a) {
    inputs[a * context.layout.input_step + descriptors + i] = i == 0 ? bias : 0;
  });
}

}  // namespace nep::cuda
