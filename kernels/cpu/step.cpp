// The table of kernels for the instruction set NEP_ISA.
#include "kernels/cpu/atom_group.hpp"
#include "kernels/cpu/radial_pairs.hpp"
#include "kernels/cpu/team.hpp"

namespace nep::cpu::NEP_ISA {
namespace {

constexpr int max_basis_packs = packs_of(max_basis);

template <class Block>
void finish_angular(Block* blocks, int count, const float* inverse_cutoffs) {
  for (std::ptrdiff_t b = 0; b < count; ++b) {
    normalize(blocks[b]);
    set_seed(blocks[b], load_unaligned(inverse_cutoffs + b * lanes), blocks[b].seed);
  }
}

void finish_frame(const Shape& shape, const FrameView& frame, const InverseCutoffs& cutoffs) {
  for (int b = 0; b < frame.radial_blocks; ++b) {
    normalize(frame.radial[b]);
  }
  finish_angular(frame.angular, frame.angular_blocks, cutoffs.angular);
  finish_angular(frame.neighbours, frame.neighbour_blocks, cutoffs.neighbours);
  build_radial_moments(shape, frame, cutoffs.radial);
  with_constant<1, max_l>(
      shape.l_max, [&](auto l) { AngularPairs<l>::build_moments(shape.angular.basis, frame); });
}

void transpose_network(const ModelView& model, int t, float* transposed) {
  const Shape& shape = model.shape;
  const Rows out{transposed + TransposedLayout{shape}.weights(t), padded(shape.descriptors)};
  transpose({model.parameters + shape.weights(t), shape.neuron_width()}, shape.descriptors,
            shape.neurons, out);
  const Pack* const scale = packs(model.scale + t * shape.descriptor_width());
  for (int h = 0; h < shape.neurons; ++h) {
    for (int d = 0; d < packs_of(shape.descriptors); ++d) {
      packs(out[h])[d] *= scale[d];
    }
  }
}

void transpose_pair(const ModelView& model, int t, int u, float* transposed) {
  const Expansion& radial = model.shape.radial;
  transpose({model.parameters + model.shape.radial_c(t, u), radial.width()}, radial.basis,
            radial.functions,
            {transposed + TransposedLayout{model.shape}.radial_c(t, u), padded(radial.basis)});
}

void forward(const ModelView& model, const FrameView& frame, Range groups, const FrameState& state,
             Accumulators& out) {
  with_constant<1, max_l>(model.shape.l_max, [&](auto l) {
    for (int g = groups.first; g < groups.end; ++g) {
      GroupPass<l>(model, frame, state, frame.groups[g]).forward(out);
    }
  });
}

void any_radial_forces(const Shape& shape, const FrameView& frame, Range blocks,
                       const FrameState& state, Accumulators& out) {
  with_constant<1, max_basis_packs>(packs_of(shape.radial.basis), [&](auto width) {
    radial_forces<width>(frame, blocks, state, out);
  });
}

void angular_forces(const Shape& shape, const FrameView& frame, Range blocks,
                    const FrameState& state, Accumulators& out) {
  with_constant<1, max_l>(shape.l_max, [&](auto l) {
    AngularPairs<l>::forces(shape.angular.basis, frame, blocks, state, out);
  });
}

void any_radial_tangents(const Shape& shape, const FrameView& frame, Range blocks,
                         const FrameState& state, const FrameSlopes& slopes, Accumulators& out) {
  with_constant<1, max_basis_packs>(packs_of(shape.radial.basis), [&](auto width) {
    radial_tangents<width>(frame, blocks, state, slopes, out);
  });
}

void backward(const ModelView& model, const FrameView& frame, Range groups, const FrameState& state,
              const FrameSlopes& slopes, Accumulators& out) {
  with_constant<1, max_l>(model.shape.l_max, [&](auto l) {
    for (int g = groups.first; g < groups.end; ++g) {
      GroupPass<l>(model, frame, state, frame.groups[g]).backward(slopes, out);
    }
  });
}

void flush(float* __restrict__ values, int count, double* __restrict__ totals) {
  for (int i = 0; i < count; i += lanes) {
    add_in_double(*packs(values + i), totals + i);
    *packs(values + i) = Pack{};
  }
}

double drain(double* __restrict__ totals, int count, float* __restrict__ values) {
  for (int i = 0; i < count; ++i) {
    values[i] = float(totals[i]);
    totals[i] = 0;
  }
  Pack squares{};
  for (int i = 0; i < count / lanes; ++i) {
    squares += packs(values)[i] * packs(values)[i];
  }
  return sum_of_lanes(squares);
}

NEP_KERNEL void update(const ParameterBlock& block, const UpdateSettings& settings,
                       const UpdateArrays& arrays, float* scratch) {
  update_block(CoreTeam{}, block, settings, arrays, scratch);
}

}  // namespace

const Kernels kernels{
    finish_frame,   transpose_network,   transpose_pair, forward, any_radial_forces,
    angular_forces, any_radial_tangents, backward,       flush,   drain,
    update};

}  // namespace nep::cpu::NEP_ISA
