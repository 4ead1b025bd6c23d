#include "src/train/optimizer_blocks.hpp"

#include <algorithm>

#include "src/base/tune.hpp"

namespace nep {

OptimizerLayout lay_out_optimizer(const Shape& shape, const Recipe& recipe, bool separate_offsets) {
  const bool soap = recipe.optimizer == Optimizer::soap;
  OptimizerLayout layout{{}, sizeof(ClipState) / sizeof(float)};
  const auto add = [&](ParameterBlock block) {
    block.state = layout.state_size;
    layout.state_size += block.state_size();
    layout.blocks.push_back(block);
  };
  const float cr = tune("cr", 1), cd = tune("cd", 1), sr = tune("sr", 0);
  for (int t = 0; t < shape.types; ++t) {
    add({shape.weights(t), shape.descriptors + 1, shape.neurons, 1, 0, t, t, soap, 1,
         float(tune("w0d", 1)), 0});
    add({shape.output_weights(t), 1, shape.neurons, 1, 0, t, t, soap && tune("w1rot", 1),
         float(tune("w1r", 1)), float(tune("w1d", 1)), 0});
    if (separate_offsets || t == 0) {
      add({shape.energy_offset(t), 1, 1, separate_offsets ? 1 : shape.types, shape.type_size(), t,
           t, false, float(tune("e0r", 1)), 0, 0});
    }
    if (recipe.freeze_descriptor) {
      continue;
    }
    for (const bool radial : {true, false}) {
      const Expansion& e = radial ? shape.radial : shape.angular;
      const int first = radial ? shape.radial_c(t, 0) : shape.angular_c(t, 0);
      if (soap && shape.types * e.basis <= tune("joint", 64)) {
        add({first, shape.types * e.basis, e.functions, 1, 0, t, t, true, cr, cd, 0});
      } else {
        for (int u = 0; u < shape.types; ++u) {
          add({first + u * e.size(), e.basis, e.functions, 1, 0, t, u, soap && tune("prot", 1), cr,
               cd, 0});
        }
      }
      if (sr > 0 && shape.types > 1) {
        add({first, e.basis, e.functions, shape.types, e.size(), t, t, soap, sr, 0, 0});
      }
    }
  }
  std::ranges::stable_partition(layout.blocks, [](const auto& block) { return block.copies == 1; });
  return layout;
}

}  // namespace nep
