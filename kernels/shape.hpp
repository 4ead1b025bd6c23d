// A model's sizes, and where each parameter sits in the one flat array that the kernels use.
// Gradients share that layout.
#pragma once

#include "kernels/math/invariants.hpp"

namespace nep {

inline constexpr int max_l = 8;
inline constexpr int max_basis = 17;      // basis_size + 1
inline constexpr int max_functions = 20;  // n_max + 1
inline constexpr int lanes = 8;           // rows are padded with zeros to a multiple of this

NEP_HD constexpr int packs_of(int count) { return (count + lanes - 1) / lanes; }
NEP_HD constexpr int padded(int count) { return packs_of(count) * lanes; }

// The radial functions g_n = sum_k c[k][n] f_k of one kind of descriptor.
struct Expansion {
  int functions;  // n_max + 1
  int basis;      // basis_size + 1

  NEP_HD constexpr int width() const { return padded(functions); }
  NEP_HD constexpr int size() const { return basis * width(); }
};

struct Shape {
  int types;
  Expansion radial, angular;
  int l_max;
  unsigned extras;  // bit i turns on extra_invariant(i)
  int descriptors;
  int neurons;

  NEP_HD constexpr int harmonics() const { return harmonic_count(l_max); }
  NEP_HD constexpr int neuron_width() const { return padded(neurons); }
  // Of a row of descriptors, with room for the bias input and for a pack that starts at its end.
  NEP_HD constexpr int descriptor_width() const { return padded(descriptors + lanes); }
  NEP_HD constexpr int angular_descriptor(int row, int n) const {
    return radial.functions + row * angular.functions + n;
  }

  // Each centre type t has, in this order:
  // weights[d][h], whose last row is the bias; output weights[h]; an energy offset;
  // radial c[u][k][n] and angular c[u][k][n], for each neighbour type u.
  NEP_HD constexpr int network_size() const { return (descriptors + 2) * neuron_width() + lanes; }
  NEP_HD constexpr int type_size() const {
    return network_size() + types * (radial.size() + angular.size());
  }
  NEP_HD constexpr int parameters() const { return types * type_size(); }

  NEP_HD constexpr int weights(int t) const { return t * type_size(); }
  NEP_HD constexpr int bias(int t) const { return weights(t) + descriptors * neuron_width(); }
  NEP_HD constexpr int output_weights(int t) const { return bias(t) + neuron_width(); }
  NEP_HD constexpr int energy_offset(int t) const { return output_weights(t) + neuron_width(); }
  NEP_HD constexpr int radial_c(int t, int u) const {
    return weights(t) + network_size() + u * radial.size();
  }
  NEP_HD constexpr int angular_c(int t, int u) const {
    return radial_c(t, types) + u * angular.size();
  }
};

// Where the kernels find the model. The network's input is (q - mean) * scale.
struct ModelView {
  Shape shape;
  const float* parameters;
  const float* mean;        // [type][descriptor_width]
  const float* scale;       // [type][descriptor_width]
  const float* transposed;  // the back end's own copy of the matrices, by columns
};

}  // namespace nep
