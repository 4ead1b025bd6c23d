// Floats that move between memory and registers 16 bytes at a time.
#pragma once

#include "kernels/cuda/unrolling.cuh"

namespace nep::cuda {

struct alignas(16) Quad {
  float at[4];

  NEP_DEVICE void add(const Quad& other, float factor) {
    unrolled_for<4>([&](int i) { at[i] += other.at[i] * factor; });
  }
  NEP_DEVICE void add_product_to(float& sum, const Quad& other) const {
    unrolled_for<4>([&](int i) { sum += at[i] * other.at[i]; });
  }
};

NEP_DEVICE Quad load_quad(const float* from) {
  const float4 four = *reinterpret_cast<const float4*>(from);
  return {{four.x, four.y, four.z, four.w}};
}
NEP_DEVICE void store_quad(float* to, const Quad& quad) {
  *reinterpret_cast<float4*>(to) = make_float4(quad.at[0], quad.at[1], quad.at[2], quad.at[3]);
}

// Puts each quad in a row of its own.
template <int Rows>
NEP_DEVICE void store_rows(const Quad (&quads)[Rows], float* to, int row_step) {
  unrolled_for<Rows>([&](int row) { store_quad(to + row * row_step, quads[row]); });
}

// Floats in registers, which move to and from memory in whole quads.
template <int Count>
struct Floats {
  Quad quad[quads_of(Count)]{};

  Floats() = default;
  NEP_DEVICE explicit Floats(const float* from) {
    unrolled_for<quads_of(Count)>([&](int q) { quad[q] = load_quad(from + 4 * q); });
  }
  NEP_DEVICE void store(float* to) const {
    unrolled_for<quads_of(Count)>([&](int q) { store_quad(to + 4 * q, quad[q]); });
  }
  NEP_DEVICE float& operator[](int i) { return quad[i / 4].at[i % 4]; }
  NEP_DEVICE float operator[](int i) const { return quad[i / 4].at[i % 4]; }
};

}  // namespace nep::cuda
