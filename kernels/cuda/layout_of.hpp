// Works out the Layout for a model.
#pragma once

#include <algorithm>

#include "kernels/cuda/layout.hpp"

namespace nep::cuda {

template <int... Sizes>
constexpr int round_up(int size, std::integer_sequence<int, Sizes...> /*choices*/) {
  return std::min({(Sizes >= size ? Sizes : max_basis)...});
}

// Whether the kernels for UsualSizes can run it. They can run most models, such as UNEP-v1 and
// NEP89.
constexpr bool is_usual(const Shape& shape) {
  return shape.l_max == 4 && shape.radial.width() == lanes && shape.angular.width() == lanes &&
         shape.angular.functions >= 3;
}

// Puts arrays one after another.
struct Packer {
  int copies = 1;  // of each array
  int size = 0;

  constexpr int add(int floats) {
    const int first = size;
    size += whole_quads(copies * floats);
    return first;
  }
};

constexpr AtomRow row_of(const Shape& shape, const Layout& layout) {
  Packer packer;
  AtomRow row{};
  row.inputs = packer.add(padded(shape.descriptors + 1));
  row.hidden = packer.add(shape.neuron_width());
  row.dU_dq = packer.add(padded(shape.descriptors + 1));
  row.sums = packer.add(shape.angular.functions * layout.harmonics.width);
  row.dU_ds = packer.add(shape.angular.functions * layout.harmonics.shared_step);
  row.size = padded(packer.size);
  return row;
}

constexpr ForwardMemory forward_memory(const Shape& shape, const Layout& layout) {
  Packer packer{layout.tile_atoms};
  ForwardMemory memory{};
  memory.sums = packer.add(shape.angular.functions * layout.harmonics.shared_step);
  memory.inputs = packer.add(layout.input_step);
  memory.dU_dz = packer.add(layout.neuron_step);
  memory.energies = packer.add(shape.neuron_width() / neuron_group);
  memory.size = packer.size;
  return memory;
}

constexpr BackwardMemory backward_memory(const Shape& shape, const Layout& layout) {
  Packer packer{layout.tile_atoms};
  BackwardMemory memory{};
  memory.sum_tangents = packer.add(shape.angular.functions * layout.harmonics.shared_step);
  memory.dU_ds =
      packer.add(is_usual(shape) ? shape.angular.functions * layout.harmonics.shared_step : 0);
  memory.dL_dq = packer.add(layout.input_step);
  memory.c_terms = packer.size;
  memory.inputs = packer.add(layout.input_step);
  memory.input_tangents = packer.add(layout.input_step);
  memory.dU_dz = packer.add(layout.neuron_step);
  memory.dL_dz = packer.add(layout.neuron_step);
  memory.dL_dw1 = packer.add(layout.neuron_step);
  memory.size = std::max(packer.size, memory.c_terms + layout.tile_atoms * layout.c_term_step);
  return memory;
}

constexpr Layout layout_of(const Shape& shape) {
  Layout layout{};
  layout.type_size = shape.type_size();
  layout.neuron_width = shape.neuron_width();
  layout.descriptor_width = shape.descriptor_width();
  layout.radial_c = {shape.radial_c(0, 0), shape.radial.size(), shape.radial.width()};
  layout.angular_c = {shape.angular_c(0, 0), shape.angular.size(), shape.angular.width()};

  layout.harmonics = HarmonicRows(shape.l_max);
  layout.unrolled_basis = round_up(shape.angular.basis, BasisSizes{});
  layout.radial_width = whole_quads(round_up(shape.radial.basis, BasisSizes{}));
  layout.angular_size = shape.angular.basis * layout.harmonics.width;
  layout.row = row_of(shape, layout);

  layout.radial_basis = Divisor(shape.radial.basis);
  layout.radial_quads = Divisor(quads_of(shape.radial.functions));
  layout.angular_basis = Divisor(shape.angular.basis);
  layout.functions = Divisor(shape.angular.functions);
  layout.basis_pairs = Divisor((shape.angular.basis + 1) / 2);
  layout.neuron_pairs = Divisor(shape.neuron_width() / 2);
  layout.c_quads = Divisor(quads_of(shape.angular.functions));

  layout.input_step = odd_quads(padded(shape.descriptors + 1));
  layout.neuron_step = odd_quads(shape.neuron_width());
  layout.c_term_step = odd_quads(2 * layout.basis_pairs.count * shape.angular.width());
  layout.slot_step = odd_quads(layout.unrolled_basis * layout.harmonics.width);

  // The backward pass needs the most shared memory.
  layout.tile_atoms = max_tile_atoms;
  while (layout.tile_atoms > 1 && backward_memory(shape, layout).size > tile_floats) {
    --layout.tile_atoms;
  }
  layout.forward = forward_memory(shape, layout);
  layout.backward = backward_memory(shape, layout);
  layout.c_terms =
      std::min(max_c_terms, (layout.backward.size - layout.backward.c_terms) / layout.c_term_step);

  constexpr int slot_floats = 7500;  // so that three blocks fit the 100 kB of an RTX card
  layout.staged_slots = std::min(max_staged_slots, slot_floats / layout.slot_step);
  const int teams = tile_warps * (warp_size / layout.harmonics.quads.count);
  const int pair_floats = staged_pair_floats(layout.harmonics.width, layout.unrolled_basis, true);
  layout.round_pairs = std::min(layout.harmonics.quads.count, tile_floats / (teams * pair_floats));
  return layout;
}

}  // namespace nep::cuda
