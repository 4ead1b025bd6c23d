#include "src/backend/hidden_layer.hpp"

#include "kernels/cpu/dispatch.hpp"
#include "src/base/parallel.hpp"

namespace nep {

HiddenLayer::HiddenLayer(const Network& network, int type)
    : shape_(network.shape), parameters_(shape_.network_size()) {
  NEP_ASSERT(type >= 0 && type < shape_.types);
  std::copy_n(&network.parameters[shape_.weights(type)], shape_.network_size(), parameters_.data());
}

void HiddenLayer::run(std::ptrdiff_t atoms, ByAtom<const float> inputs, ByAtom<float> outputs,
                      ByAtom<float> slopes) const {
  constexpr std::ptrdiff_t block_atoms = 96;
  const std::ptrdiff_t input_width = shape_.descriptor_width();
  const std::ptrdiff_t width = shape_.neuron_width();
  parallel_for((atoms + block_atoms - 1) / block_atoms, [&](std::size_t block) {
    const std::ptrdiff_t first = std::ptrdiff_t(block) * block_atoms;
    const std::ptrdiff_t count = std::min(block_atoms, atoms - first);
    AlignedFloats scratch(count * (input_width + 2 * width));
    const cpu::NeuronRows rows{.atoms = int(count),
                               .inputs = scratch.data(),
                               .outputs = scratch.data() + count * input_width,
                               .slopes = scratch.data() + count * (input_width + width)};
    for (std::ptrdiff_t a = 0; a < count; ++a) {
      *std::copy_n(inputs[first + a], shape_.descriptors, rows.inputs + a * input_width) = 1;
    }
    cpu::best_instruction_set().run_neurons(shape_, parameters_.data(), rows);
    for (std::ptrdiff_t a = 0; a < count; ++a) {
      std::copy_n(rows.outputs + a * width, shape_.neurons, outputs[first + a]);
      std::copy_n(rows.slopes + a * width, shape_.neurons, slopes[first + a]);
    }
  });
}

}  // namespace nep
