#include "kernels/cpu/neurons.hpp"

#include "kernels/cpu/products.hpp"
#include "kernels/math/neuron.hpp"

namespace nep::cpu::NEP_ISA {

void run_neurons(const Shape& shape, const float* network, const NeuronRows& rows) {
  const int width = shape.neuron_width();
  const Rows outputs{rows.outputs, width};
  const Rows slopes{rows.slopes, width};
  multiply(Rows{rows.inputs, shape.descriptor_width()}.by_rows(), {network, width}, outputs,
           {rows.atoms, shape.descriptors + 1, width / lanes});
  const Pack* const w1 = packs(network + shape.output_weights(0));
  for (int a = 0; a < rows.atoms; ++a) {
    for (int j = 0; j < width / lanes; ++j) {
      const Pack h = activation(packs(outputs[a])[j]);
      packs(outputs[a])[j] = h;
      packs(slopes[a])[j] = neuron_slope(w1[j], h);
    }
  }
}

}  // namespace nep::cpu::NEP_ISA
