// The passes over a frame's radial pairs. A pair's basis is the same from both ends, so each is
// visited once, and its slopes df_k/dr are kept as a row of packs.
#pragma once

#include "kernels/cpu/pair_block.hpp"

namespace nep::cpu::NEP_ISA {

// `inverse_cutoffs` is [radial pair].
NEP_KERNEL inline void build_radial_moments(const Shape& shape, const FrameView& frame,
                                            const float* inverse_cutoffs) {
  const std::ptrdiff_t width = packs_of(shape.radial.basis);
  Pack* const moments = packs(frame.radial_moments);
  for (std::ptrdiff_t b = 0; b < frame.radial_blocks; ++b) {
    const RadialBlock& block = frame.radial[b];
    BasisTable basis(basis_seed(*packs(block.length), load_unaligned(inverse_cutoffs + b * lanes)),
                     shape.radial.basis);
    for (int k = shape.radial.basis; k % lanes != 0; ++k) {
      basis.value[k] = basis.slope[k] = Pack{};
    }
    Pack* const slopes = packs(frame.radial_slopes) + b * lanes * width;
    for (int k = 0; k < width; ++k) {
      Pack rows[lanes];
      transpose(basis.slope + k * lanes, rows);
      static_for<0, lanes>([&](int p) { slopes[p * width + k] = rows[p]; });
      transpose(basis.value + k * lanes, rows);
      static_for<0, lanes>([&](int p) {
        moments[block.own_slot[p] * width + k] += rows[p];
        moments[block.other_slot[p] * width + k] += rows[p];
      });
    }
  }
}

// Width is the number of packs of k.
template <std::ptrdiff_t Width>
void radial_forces(const FrameView& frame, Range blocks, const FrameState& state,
                   Accumulators& out) {
  const Pack* const dU_dR = packs(state.dU_dR);
  const Pack* const all_slopes = packs(frame.radial_slopes);
  add_pulls(frame.radial, blocks, out, [=, all = frame.radial](const RadialBlock& block) {
    const Pack* const slopes = all_slopes + (&block - all) * lanes * Width;
    prefetch(slopes + blocks_ahead * lanes * Width, lanes * Width * sizeof(Pack));
    Pack terms[lanes] = {};
    static_for<0, lanes>([&](int p) {
      const Pack* const own = dU_dR + block.own_slot[p] * Width;
      const Pack* const other = dU_dR + block.other_slot[p] * Width;
      static_for<0, Width>([&](int k) { terms[p] += (own[k] + other[k]) * slopes[p * Width + k]; });
    });
    return geometry_of(block).unit * sums_of_rows(terms);
  });
}

template <std::ptrdiff_t Width>
NEP_KERNEL void radial_tangents(const FrameView& frame, Range blocks, const FrameState& state,
                                const FrameSlopes frame_slopes, Accumulators& out) {
  const Quad* const dL_dF = quads(state.dL_dF);
  Pack* const tangents = packs(out.radial_tangents);
  for (std::ptrdiff_t b = blocks.first; b < blocks.end; ++b) {
    const RadialBlock& block = frame.radial[b];
    const Pack* const slopes = packs(frame.radial_slopes) + b * lanes * Width;
    const PairGeometry<Pack> pair = geometry_of(block);
    const Vec3<Pack> difference = gather_vectors(
        [&](int p) { return dL_dF[block.own_slot[p]] - dL_dF[block.other_slot[p]]; });
    const Pack stretch =
        dot(pair.unit, pair_tangent(pair.unit * pair.length, difference, frame_slopes.dL_dW));
    static_for<0, lanes>([&](int p) {
      Pack* const own = tangents + block.own_slot[p] * Width;
      Pack* const other = tangents + block.other_slot[p] * Width;
      static_for<0, Width>([&](int k) {
        const Pack change = slopes[p * Width + k] * stretch[p];
        own[k] += change;
        other[k] += change;
      });
    });
  }
}

}  // namespace nep::cpu::NEP_ISA
