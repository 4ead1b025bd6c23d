#include <utility>

#include "kernels/cuda/layout.hpp"

namespace nep::cuda {
namespace {

// Puts arrays one after another.
struct Packer {
  int copies = 1;  // of each array
  int size = 0;

  int add(int floats) { return std::exchange(size, size + whole_quads(copies * floats)); }
};

AtomRow row_of(const Shape& shape, const Layout& layout) {
  Packer packer;
  AtomRow row{};
  row.inputs = packer.add(shape.descriptors + 1);
  row.hidden = packer.add(shape.neuron_width());
  row.dU_dq = packer.add(shape.descriptors + 1);
  row.sums = packer.add(shape.angular.functions * layout.harmonic_width);
  row.dU_ds = packer.add(shape.angular.functions * layout.harmonic_width);
  row.size = padded(packer.size);
  return row;
}

ForwardMemory forward_memory(const Shape& shape, const Layout& layout) {
  Packer packer{layout.tile_atoms};
  ForwardMemory memory{};
  memory.sums = packer.add(shape.angular.functions * layout.sum_step);
  memory.inputs = packer.add(layout.input_step);
  memory.dU_dz = packer.add(layout.neuron_step);
  memory.energies = packer.add(shape.neuron_width() / neuron_group);
  memory.size = packer.size;
  return memory;
}

BackwardMemory backward_memory(const Shape& shape, const Layout& layout) {
  Packer packer{layout.tile_atoms};
  BackwardMemory memory{};
  memory.sum_tangents = packer.add(shape.angular.functions * layout.sum_step);
  memory.dU_ds = packer.add(shape.angular.functions * layout.sum_step);
  memory.dL_dq = packer.add(layout.input_step);
  Packer in_their_place = packer;
  memory.inputs = packer.add(layout.input_step);
  memory.input_tangents = packer.add(layout.input_step);
  memory.dU_dz = packer.add(layout.neuron_step);
  memory.dL_dz = packer.add(layout.neuron_step);
  memory.dL_dw1 = packer.add(layout.neuron_step);
  memory.c_terms = in_their_place.add(2 * layout.c_term_step);
  memory.size = std::max(packer.size, in_their_place.size);
  return memory;
}

}  // namespace

Layout layout_of(const Shape& shape) {
  Layout layout{};
  layout.radial_basis = Divisor(shape.radial.basis);
  layout.radial_quads = Divisor(quads_of(shape.radial.functions));
  layout.harmonic_quads = Divisor(quads_of(shape.harmonics()));
  layout.functions = Divisor(shape.angular.functions);
  layout.basis_pairs = Divisor((shape.angular.basis + 1) / 2);
  layout.neuron_pairs = Divisor((shape.neurons + 1) / 2);
  layout.harmonic_width = whole_quads(shape.harmonics());
  layout.radial_width = whole_quads(round_up(shape.radial.basis, BasisSizes{}));
  layout.angular_size = shape.angular.basis * layout.harmonic_width;
  layout.row = row_of(shape, layout);

  layout.sum_step = odd_quads(shape.harmonics());
  layout.input_step = odd_quads(padded(shape.descriptors + 1));
  layout.neuron_step = odd_quads(shape.neuron_width());
  layout.c_term_step = odd_quads(2 * layout.basis_pairs.count * shape.angular.width());
  layout.slot_step = odd_quads(layout.angular_size);
  layout.pair_step = odd_quads(layout.harmonic_width + round_up(shape.angular.basis, BasisSizes{}));

  // The backward pass needs the most shared memory.
  layout.tile_atoms = max_tile_atoms;
  while (layout.tile_atoms > 1 && backward_memory(shape, layout).size > tile_floats) {
    --layout.tile_atoms;
  }
  layout.forward = forward_memory(shape, layout);
  layout.backward = backward_memory(shape, layout);

  constexpr int slot_floats = 7500;  // so that three blocks fit the 100 kB of an RTX card
  layout.staged_slots = slot_floats / (layout.slot_step + 4);
  layout.staged_pairs = warp_size - warp_size % layout.harmonic_quads.count;
  return layout;
}

}  // namespace nep::cuda
