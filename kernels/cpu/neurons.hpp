// The hidden layer alone, for callers that need what the neurons do and no energy. Like step.cpp,
// it is compiled for each instruction set.
#pragma once

#include "kernels/shape.hpp"

namespace nep::cpu {

// A row for each atom. All arrays start on a pack's boundary.
struct NeuronRows {
  int atoms;
  float* inputs;   // [atom][descriptor_width], ending with the bias input
  float* outputs;  // h: [atom][neuron_width]
  float* slopes;   // dU/dz: likewise
};

// `network` is one type's part of the parameters.
using RunNeurons = void(const Shape& shape, const float* network, const NeuronRows& rows);

namespace baseline {
RunNeurons run_neurons;
}
namespace avx2 {
RunNeurons run_neurons;
}
namespace avx512 {
RunNeurons run_neurons;
}

}  // namespace nep::cpu
